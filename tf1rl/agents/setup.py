"""From what a user asks for, and what a run folder already holds, to an environment, an encoder and settings."""

import dataclasses
import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.agents.environments import EvaluationEnvs, fixed_count, name_for_settings, wrappers_on_record
from tf1rl.agents.warm_start import WarmStart
from tf1rl.checkpoints.saving import checkpoints_in
from tf1rl.envs.factories import keywords_for
from tf1rl.envs.making import Env, EnvLike, EnvSource, names_code
from tf1rl.envs.spaces import ObservationCodec, is_image, shape_of, summary
from tf1rl.envs.wrappers.given import Wrapper, found, listed, name_of
from tf1rl.errors import Error, nearest, notify
from tf1rl.layout import MODEL_FOLDER
from tf1rl.nn.encoders import SMALLEST_CNN_IMAGE, SMALLEST_IMPALA_IMAGE, Encoder, choose_encoder
from tf1rl.run_folder.config import RunConfig, is_saved_as
from tf1rl.run_folder.logs.episodes import require_loggable
from tf1rl.system.files import absolute, shown
from tf1rl.system.settings import Setting, declared, mention_replaced, option_value, read_all
from tf1rl.system.yaml_files import read_mapping

NetworkLike = str | Callable[..., Any]

_EARLIER_KERNELS = {"onednn": False, "kernel_version": 1}
"""What computed a run whose ``config.yml`` lacks these settings. It goes on with the same bits."""


@dataclass
class Setup:
    source: EnvSource
    first_env: Env
    encoder: Encoder
    preset: str | None
    settings: Any
    warm_start: WarmStart | None
    evaluation_envs: EvaluationEnvs

    def close(self) -> None:
        self.evaluation_envs.close()
        self.source.close(self.first_env)

    def config(self, algorithm: str) -> RunConfig:
        return RunConfig(algorithm, self.source.name, self.preset, dataclasses.asdict(self.settings))


def set_up(
    agent_class: Any,
    env: EnvLike | None,
    preset: str | None,
    network: NetworkLike | None,
    keywords: Mapping[str, Any],
    saved: RunConfig | None,
    folder: Path | None,
) -> Setup:
    """Later sources win: the defaults, a preset, the user. A saved run takes the place of the first two."""
    name, known = agent_class.__name__, declared(agent_class.Settings)
    # None asks for these to be chosen, so it never conflicts with what a run has chosen.
    chosen = {key for key in ("seed", "horizon", "threads") if keywords.get(key, 0) is None}
    if isinstance(keywords.get("init_from"), os.PathLike):
        keywords = {**keywords, "init_from": os.fspath(keywords["init_from"])}
    keywords, wrappers, eval_env = _with_names_for_code(keywords, known)
    given = read_all({key: value for key, value in keywords.items() if key not in chosen}, known, name)
    given = {
        key: value
        for key, value in given.items()
        if value is not None or key not in ("horizon", "threads", "init_from")
    }
    given |= {key: str(absolute(value)) for key, value in given.items() if value and known[key].rules.is_file}
    preset = None if str(preset).strip().lower() in ("none", "null", "~") else preset
    if network not in (None, "auto"):
        given["network"] = network if isinstance(network, str) else _function_name(network)

    warm_start, earlier = None, agent_class._tf1rl_earlier_settings  # noqa: SLF001
    if saved is None or folder is None:
        if "init_from" in given:
            warm_start = WarmStart(absolute(given["init_from"]), agent_class, env, given.get("activation"))
        env = _default_env(agent_class, warm_start) if env is None else env
        earlier_run: Mapping[str, Any] = warm_start.settings if warm_start else {}
        recorded = keywords_for(env, str(warm_start and warm_start.env), earlier_run.get("env_kwargs"))
        source = EnvSource(env, given.get("env_kwargs", recorded))
        source.rename_if_changed()
        preset, inherited = _preset(agent_class.presets, preset, source)
        inherited = read_all(inherited, known, name)
        mention_replaced(inherited, given, f"those of the preset {preset}")
        if given.get("dataset") and known["dataset"].rules.is_option:
            inherited["layer_norm"] = True  # or the values of actions that the file lacks can grow without bound
        if warm_start is not None:
            given = _without_trunk_hint(given, warm_start.architecture)
            inherited |= earlier | _settings_of(warm_start, known, given)
        inherited |= _ends_in_proportion(agent_class.Settings(**inherited), given)
        if "seed" in chosen:
            inherited["seed"] = secrets.randbelow(2**31)
        if source.keywords:
            given["env_kwargs"] = source.keywords | ((inherited | given).get("env_kwargs") or {})
        if "frame_stack" in given and "frame_stack" not in earlier_run:
            inherited["stack_any_observation"] = True
        if source.is_one_object and eval_env is None:
            inherited["eval_every"] = 0  # evaluating would take a copy, which only the user can know to be safe
    else:
        _refuse_conflicts(folder, [("algorithm", saved.algorithm, name)])
        earlier = earlier | {key: value for key, value in _EARLIER_KERNELS.items() if known[key].rules.is_option}
        inherited = earlier | read_all(saved.settings, known, f"{shown(folder)} does not fit: {name}")
        env = _saved_name("env", saved.env, folder) if env is None else env
        source = EnvSource(env, given.get("env_kwargs", inherited.get("env_kwargs")))
        env_name = _name_on_resume(source, saved.env)
        given = _with_keywords_of_the_run(given, source, inherited.get("env_kwargs") or {})
        hint = given.get("activation")
        given = _without_trunk_hint(given, inherited) if inherited.get("init_from") else given
        given |= _saved_mappings(keywords, given, inherited)
        fixed = [key for key in given if key in inherited and not known[key].rules.may_change]
        pairs = [("env", saved.env, env_name), *((key, inherited[key], given[key]) for key in fixed)]
        _refuse_conflicts(folder, pairs if preset == "auto" else [*pairs, ("preset", saved.preset, preset)])
        if "network" not in given:
            _saved_name("network", inherited.get("network", "auto"), folder)
        if eval_env is None and known["eval_env"].rules.is_option and inherited.get("eval_env"):
            _saved_name("eval_env", inherited["eval_env"], folder)
        preset = saved.preset
        if inherited.get("init_from") and not checkpoints_in(folder / MODEL_FOLDER):  # it died before its first save
            warm_start = WarmStart(absolute(inherited["init_from"]), agent_class, env or source.name, hint)

    settings = agent_class.Settings(**{**inherited, **given})
    require_loggable(option_value(settings, "info_keys") or ())
    names, is_on_record = option_value(settings, "wrapper") or (), saved is not None or warm_start is not None
    source.wrappers = wrappers_on_record(names) if is_on_record and wrappers is None else found(wrappers or names)
    first_env = source.make(settings, settings.env_kwargs)
    if (count := fixed_count(source, first_env)) not in (None, settings.n_envs):
        if "n_envs" in given or saved is not None:
            raise Error(f"n_envs is {settings.n_envs}, but you have given {count} environments.")
        settings = dataclasses.replace(settings, n_envs=count)
    if settings.network == "auto":
        settings.network = _network_for(ObservationCodec(first_env.observation_space), source.family)
    encoder = choose_encoder(network if callable(network) else settings.network)
    has_own_widths = "hidden" in given or saved is not None or inherited.get("network") == settings.network
    if encoder.hidden is not None and not has_own_widths:
        settings = dataclasses.replace(settings, hidden=encoder.hidden)
    eval_env = option_value(settings, "eval_env") if eval_env is None else eval_env
    evaluation_envs = EvaluationEnvs(settings, source, first_env, eval_env)
    return Setup(source, first_env, encoder, preset, settings, warm_start, evaluation_envs)


def require_fitting_actions(agent_class: Any, setup: Setup) -> None:
    if not isinstance(space := setup.first_env.action_space, agent_class.action_spaces):
        kinds = " or ".join(kind.__name__ for kind in agent_class.action_spaces)
        raise Error(
            f"{agent_class.__name__} needs {kinds} actions, but those of {setup.source.name} are "
            f"{summary(space)}. PPO takes all of Discrete, MultiDiscrete, MultiBinary and Box."
        )


def _with_names_for_code(
    keywords: Mapping[str, Any], known: Mapping[str, Setting]
) -> tuple[dict[str, Any], list[str | Wrapper] | None, EnvLike | None]:
    """A setting holds only a name. Also returns the wrappers and the ``eval_env`` themselves, if they are given."""
    named, wrappers, eval_env = dict(keywords), None, None
    if known["wrapper"].rules.is_option and "wrapper" in named:
        named["wrapper"] = [*map(name_of, wrappers := listed(named["wrapper"]))]
    if known["eval_env"].rules.is_option and (given := named.get("eval_env")) is not None:
        named["eval_env"] = known["eval_env"].read(name_for_settings(given))
        eval_env = None if named["eval_env"] is None else given
    return named, wrappers, eval_env


def _default_env(agent_class: Any, warm_start: WarmStart | None) -> str:
    if warm_start is None:
        return agent_class.default_env
    if warm_start.env is None or names_code(warm_start.env):
        raise Error("Give the environment to train on in, with --env or env=.")
    return warm_start.env


def _name_on_resume(source: EnvSource, saved: str) -> str:
    """Older runs have saved a changed object under its plain id, so that cannot count as a conflict."""
    plain = source.name
    source.rename_if_changed()
    if saved != plain:
        return source.name
    if source.name != plain:
        notify(f"this run is on record as one on {plain}, but something has been changed in the one given.")
    return plain


def _with_keywords_of_the_run(given: dict[str, Any], source: EnvSource, saved: Mapping[str, Any]) -> dict[str, Any]:
    """A retired id has brought keywords to the run, which its command does not repeat. An older run has none."""
    brought, source.keywords = {key: saved[key] for key in source.keywords if key in saved}, {}
    return given | {"env_kwargs": brought | (given["env_kwargs"] or {})} if brought and "env_kwargs" in given else given


def _without_trunk_hint(given: dict[str, Any], architecture: Mapping[str, Any]) -> dict[str, Any]:
    """With ``init_from``, ``activation`` answers the old file's question, which may be about its trunk."""
    is_about_trunk = architecture.get("trunk") and given.get("activation") == architecture["trunk_activation"]
    return {name: value for name, value in given.items() if not (is_about_trunk and name == "activation")}


def _settings_of(warm_start: WarmStart, known: Mapping[str, Setting], given: Mapping[str, Any]) -> dict[str, Any]:
    wanted = warm_start.settings | warm_start.architecture
    settings = read_all({name: value for name, value in wanted.items() if name in known}, known, "")
    for name in warm_start.architecture.keys() & given.keys():
        if given[name] != settings[name]:
            raise Error(f"{name} is {settings[name]} in the agent that init_from names, so it cannot be {given[name]}.")
    if "initial_log_std" in given and given["initial_log_std"] != settings.get("initial_log_std", 0):
        raise Error("initial_log_std would have no effect, since init_from takes over the old agent's deviation.")
    if "network" not in given and names_code(settings["network"]):
        raise Error(f"That run uses your own network, {settings['network']}. Give it again with --network or network=.")
    return settings


def _preset(path: Path | None, name: str | None, source: EnvSource) -> tuple[str | None, Mapping[str, Any]]:
    presets = read_mapping(Path(path)) if path else {}
    if name == "auto":
        name = next((name for name in (source.id, source.family) if name in presets), None)
    elif name is not None and name not in presets:
        raise Error(f"Unknown preset {name}.{nearest(name, [*presets, 'auto', 'none'])}")
    return name, {} if name is None else presets[name]


def _ends_in_proportion(inherited: Any, given: Mapping[str, Any]) -> dict[str, float]:
    """A schedule whose start is given keeps its shape, or a lowered rate could rise to the preset's final one."""
    ends = {name: getattr(inherited, f"final_{name}", None) for name in given}
    return {
        f"final_{name}": float(f"{end * given[name] / getattr(inherited, name):.12g}")
        for name, end in ends.items()
        if end and given[name] and getattr(inherited, name)
    }


def _network_for(codec: ObservationCodec, family: str | None) -> str:
    images = [shape_of(leaf) for _, leaf in codec.leaves if is_image(leaf)]
    side = max((sorted(shape)[-2] for shape in images), default=0)
    if family == "minigrid" and 0 < side < SMALLEST_CNN_IMAGE and all(shape[-1] == 3 for shape in images):
        return "minigrid_bow"
    if side >= SMALLEST_CNN_IMAGE and family != "procgen":
        return "nature_cnn"
    return "impala" if side >= SMALLEST_IMPALA_IMAGE else "mlp"


def _function_name(function: Any) -> str:
    function = getattr(function, "func", function)  # a functools.partial has no name of its own
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__name__', type(function).__name__)}"


def _saved_mappings(typed: Mapping[str, Any], given: Mapping[str, Any], saved: Mapping[str, Any]) -> dict[str, Any]:
    """Where a given mapping agrees with the run's, the run's own counts, down to its types and its order."""
    names = [name for name in given if isinstance(given[name], dict) and isinstance(saved.get(name), dict)]
    agreeing = {name: saved[name] for name in names if is_saved_as(typed.get(name, given[name]), saved[name])}
    for name, value in agreeing.items():
        if value != given[name] and repr(value) != repr(given[name]):
            notify(f"this run keeps the {name} that it began with: {value}.")
    return agreeing


def _saved_name(key: str, saved: str, folder: Path) -> str:
    if names_code(saved):
        raise Error(
            f"The run in {shown(folder)} uses your own {key}, {saved}. tf1rl never imports a module that a file "
            f"names, so give it again with --{key.replace('_', '-')} or {key}=."
        )
    return saved


def _refuse_conflicts(folder: Path, pairs: list[tuple[str, Any, Any]]) -> None:
    def without_module(value: Any) -> Any:
        # Code may move between modules. Whether it still computes the same is checked when the weights are back.
        if isinstance(value, tuple):
            return tuple(map(without_module, value))
        return value.rpartition(":")[2] if isinstance(value, str) else value

    conflicts = [
        f"{key} is {old} there, not {new}" for key, old, new in pairs if without_module(old) != without_module(new)
    ]
    if conflicts:
        raise Error(
            f"{shown(folder)} holds a run with other settings: {'; '.join(conflicts)}. Choose another --save-path, "
            "or move that run aside with --fresh (fresh=True)."
        )
