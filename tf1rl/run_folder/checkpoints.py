"""An agent's checkpoints: the variables and the rest of the training state, committed together."""

import contextlib
import json
import math
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tf1rl.checkpoints import saving
from tf1rl.checkpoints.restoring import Arrays, newest_readable, read_variables
from tf1rl.errors import DamagedFile, UnreadableFile, notify
from tf1rl.layout import BEST_FOLDER, MODEL_FOLDER, REPLAY_FOLDER, SCORE_SUFFIX, STATE_SUFFIX, checkpoint_name
from tf1rl.replay import UniformReplay
from tf1rl.replay.ring import Ring
from tf1rl.run_folder.config import KERNEL_SETTINGS, versions
from tf1rl.run_folder.state_files import Chunk, ChunkStore, read_state, write_state
from tf1rl.system.devices import device_in_use
from tf1rl.system.files import reading, shown

WriteVariables = Callable[[Path], None]


@dataclass(frozen=True)
class Checkpoint:
    prefix: Path
    variables: Arrays
    state: dict[str, Any]


class RunCheckpoints:
    """The ``model/`` and ``best/`` of a run folder."""

    def __init__(self, folder: Path) -> None:
        self._model, self._best = folder / MODEL_FOLDER, folder / BEST_FOLDER
        self._chunks = ChunkStore(self._model / REPLAY_FOLDER)

    def save(
        self, steps: int, write_variables: WriteVariables, state: Mapping[str, Any], replay: UniformReplay | None
    ) -> Path:
        def write(prefix: Path) -> None:
            # No checkpoint names the new chunks until the commit, so they need no staging.
            held = {} if replay is None else replay.get_state()
            rings = {key: self._chunks.save(key, ring) for key, ring in held.items() if isinstance(ring, Ring)}
            rest = {key: value for key, value in held.items() if key not in rings}
            write_state(saving.member(prefix, STATE_SUFFIX), {**state, "replay": rest, "replay_chunks": rings})
            write_variables(prefix)

        prefix = saving.commit(self._model, checkpoint_name(steps), write)
        # The checkpoint before stays whole, in case this one gets damaged.
        with contextlib.suppress(UnreadableFile):
            self._chunks.prune(also_keep=self._chunks_of_previous())
        return prefix

    def load(self, replay: UniformReplay | None, require_fit: Callable[[Mapping[str, Any]], None]) -> Checkpoint | None:
        """The newest whole checkpoint, with its replay put in place. Failing that, the newest without its replay."""
        prefixes = saving.checkpoints_in(self._model)
        if not prefixes:
            return None
        _, checkpoint = newest_readable(prefixes, _read)
        require_fit(checkpoint.state)
        try:
            self._load_replay(checkpoint, replay)
        except DamagedFile as error:
            earlier = prefixes[prefixes.index(checkpoint.prefix) + 1 :]
            if earlier and (whole := self._with_replay(earlier[0], replay)):
                notify(f"{error} Falling back to {whole.prefix.name}.")
                checkpoint = whole
            else:
                notify(f"{error} The run goes on without its replay, and refills it before it updates again.")
        return checkpoint

    def set_aside_newer(self, checkpoint: Checkpoint) -> None:
        for prefix in saving.checkpoints_in(self._model):
            if prefix == checkpoint.prefix:
                break
            notify(f"moved the damaged checkpoint to {shown(saving.set_aside(prefix))}.")

    def save_if_best(self, steps: int, write_variables: WriteVariables, mean_return: float) -> None:
        def write(prefix: Path) -> None:
            write_variables(prefix)
            saving.member(prefix, SCORE_SUFFIX).write_text(json.dumps({"mean_return": mean_return, "steps": steps}))

        if mean_return >= self._best_return():
            saving.commit(self._best, checkpoint_name(steps), write, keep=1)

    def _chunks_of_previous(self) -> list[Chunk]:
        try:
            state = read_state(saving.member(saving.checkpoints_in(self._model)[1], STATE_SUFFIX), with_arrays=False)
        except (IndexError, DamagedFile):
            return []
        return [chunk for chunks in state["replay_chunks"].values() for chunk in chunks]

    def _best_return(self) -> float:
        """Read from ``best/`` itself, which may be newer than the checkpoint that the run went on from."""
        damage = FileNotFoundError, ValueError, KeyError, TypeError
        for prefix in saving.checkpoints_in(self._best)[:1]:
            with reading(score := saving.member(prefix, SCORE_SUFFIX)), contextlib.suppress(*damage):
                return float(json.loads(score.read_bytes())["mean_return"])
        return -math.inf

    def _with_replay(self, prefix: Path, replay: UniformReplay | None) -> Checkpoint | None:
        try:
            checkpoint = _read(prefix)
            self._load_replay(checkpoint, replay)
        except DamagedFile:
            return None
        return checkpoint if replay else None  # an empty replay is no reason to give up steps

    def _load_replay(self, checkpoint: Checkpoint, replay: UniformReplay | None) -> None:
        if replay is None:
            return
        rings = {key: ring for key, ring in replay.get_state().items() if isinstance(ring, Ring)}
        try:
            for key, ring in rings.items():
                self._chunks.load(key, ring, checkpoint.state["replay_chunks"][key])
        except DamagedFile:
            self._chunks.forget()
            for ring in rings.values():
                ring.end = 0
            raise
        replay.set_state({**checkpoint.state["replay"], **rings})


def conditions(settings: Mapping[str, Any]) -> dict[str, str]:
    """What must stay the same for a resumed run to give the same bits."""
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    instructions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    machine = {"system": platform.system(), "processor": " ".join([platform.machine(), *instructions[-1:]])}
    chosen = {name: str(settings[name]) for name in (*KERNEL_SETTINGS, "precision")}
    return {**versions(), **machine, "device": device_in_use(), "oneDNN": str(IsMklEnabled()), **chosen}


def _read(prefix: Path) -> Checkpoint:
    variables = read_variables(prefix)
    try:
        return Checkpoint(prefix, variables, read_state(saving.member(prefix, STATE_SUFFIX)))
    except DamagedFile as error:
        raise DamagedFile(f"{error} That checkpoint can be played, but not resumed.") from None
