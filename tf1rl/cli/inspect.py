"""``tf1rl inspect``."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tf1rl.cli.parsing import CheckpointParser, tf1rl_command
from tf1rl.errors import Error, printable
from tf1rl.system.files import shown

if TYPE_CHECKING:
    from tf1rl.play.inference import Policy
    from tf1rl.readers.contents import Contents

# What old agents were mostly trained on, for a file that names no environment.
_USUAL_TASKS = (
    *("CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1", "Pendulum-v1", "FrozenLake-v1"),
    *("LunarLander-v3", "LunarLanderContinuous-v3", "BipedalWalker-v3", "Hopper-v4", "HalfCheetah-v4"),
)


def main(arguments: Sequence[str], program: str) -> None:
    parser = CheckpointParser(program, "PATH [options]", "Say what a checkpoint holds, and how to play it.")
    parser.add_argument("--json", action="store_true", help="print one object")
    path, hints, options = parser.read_checkpoint(arguments)
    facts = _facts(path, hints)
    if options["json"]:
        print(json.dumps(facts))
        return
    facts["variables"] = [f"{name} {entry['dtype']}{entry['shape']}" for name, entry in facts["variables"].items()]
    for key, value in facts.items():
        if isinstance(value, list) and value and key != "outputs":
            print(f"{key.capitalize()}:", *(f"  {printable(line)}" for line in value), sep="\n")
        elif value not in (None, []):
            print(f"{key.capitalize() + ':':<14}{printable(', '.join(value) if key == 'outputs' else str(value))}")


def _facts(path: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    from tf1rl.envs.spaces import summary
    from tf1rl.play import loading
    from tf1rl.readers.opening import open_checkpoint

    policy, layers, notes, contents = None, [], [], None
    algorithm: str | None
    if (run := loading.find_run(path)) is not None:
        kind, algorithm, variables = "tf1rl run folder", run.config.algorithm, run.variables
        step = int(variables["global_step"]) if "global_step" in variables else None
        policy = loading.load(path, **given)
        used = [op.name for op in policy.sess.graph.get_operations() if op.type == "VarHandleOp"]
        layers = [f"{name}: {' x '.join(map(str, variables[name].shape))}" for name in used if variables[name].ndim > 1]
    else:
        contents = open_checkpoint(path)
        kind, algorithm, variables, step = contents.format, contents.algorithm, contents.variables, contents.step
        try:
            policy, found = loading.load_old(path, contents, **given)
            layers, notes = found.layers, found.notes
        except Error as error:  # the rest is still worth seeing, and helps to choose the hint
            notes = [str(error)]
    facts = {
        "format": kind,
        "algorithm": algorithm,
        "step": step,
        "environment": given["env"] or (policy.task.env if policy else None),
        "observations": policy and summary(policy.observation_space),
        "actions": policy and summary(policy.action_space),
        "outputs": list(policy.acting.outputs) if policy else [],
        "layers": layers,
        "variables": {
            name: {"dtype": value.dtype.name, "shape": list(value.shape)} for name, value in variables.items()
        },
        "notes": notes,
        "play": None,
    }
    try:
        hints = _hints_that_play(path, contents, policy, given)
    except Error as error:
        return facts | {"notes": notes + [str(error)] * (str(error) not in notes)}
    if guessed := {key: value for key, value in hints.items() if value != given[key] and value != facts["environment"]}:
        notes.append(f"the file does not record {' '.join(_flags(guessed))}. That is only a guess, which fits it.")
    return facts | {"play": tf1rl_command("eval", shown(path), *_flags(hints))}


def _flags(hints: Mapping[str, Any]) -> list[str]:
    return [word for key, value in hints.items() if value is not None for word in (f"--{key.replace('_', '-')}", value)]


def _hints_that_play(
    path: Path, contents: "Contents | None", policy: "Policy | None", given: Mapping[str, Any]
) -> dict[str, Any]:
    """Those given, with an answer to each question that the file leaves open. They are tried out."""
    from tf1rl.envs.ids import id_in_path
    from tf1rl.envs.making import names_code

    own = policy and policy.task.env
    if own and given["env"] is None and ":" in own:
        return {**given, "env": own}  # whose module is imported only once the user names it
    if contents is None or given["env"] is not None or (own and not names_code(own)):
        return _tried(path, contents, policy, dict(given))
    hints, refusal = dict(given), None
    try:
        policy = policy or _answered(path, contents, hints)
    except Error as error:
        if "--env" not in str(error):
            raise
        refusal = error
    named = id_in_path(path)
    for env in dict.fromkeys([*filter(None, [named]), *_USUAL_TASKS]):
        with contextlib.suppress(Error):
            if env == named or policy is None or _could_fit(policy, env, is_settled=hints["actions"] is None):
                return _tried(path, contents, None, hints | {"env": env, "actions": given["actions"]})
    raise refusal or Error(
        "it names no environment, and none of the usual ones fits. To play it, give yours with --env."
    )


def _could_fit(policy: "Policy", env: str, is_settled: bool) -> bool:
    """A quick test, before the file is read again for that environment."""
    from gymnasium.spaces import flatdim

    from tf1rl.play.old_files import spaces_of

    observed, acted = spaces_of(env)
    size, outputs = flatdim(policy.observation_space), flatdim(policy.action_space)
    return size % flatdim(observed) == 0 and (outputs - flatdim(acted) in (0, 1) or not is_settled)


def _tried(path: Path, contents: "Contents | None", policy: "Policy | None", hints: dict[str, Any]) -> dict[str, Any]:
    if contents is not None:
        policy = policy or _answered(path, contents, hints)
    assert policy is not None
    source = policy.env_source(None)
    source.close(policy.make_env(source))
    return hints


def _answered(path: Path, contents: "Contents", hints: dict[str, Any]) -> "Policy":
    """The policy, once ``hints`` has been given the example that comes with each question."""
    from tf1rl.play import loading
    from tf1rl.readers.contents import NeedsHint

    while True:
        try:
            return loading.load_old(path, contents, **hints)[0]
        except NeedsHint as question:
            key = question.flags[0][2:].replace("-", "_") if question.flags else None
            if key is None or hints[key] is not None:
                raise
            hints[key] = question.flags[1]
