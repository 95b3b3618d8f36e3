"""``mujoco_py``: loading a model, and simulating it."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tf1rl.compat.gym.simulators import mjcf
from tf1rl.compat.gym.simulators.mjcf import mujoco
from tf1rl.compat.gym.simulators.mujoco_structs import OldModel, PyMjData, PyMjModel, clamp_controls
from tf1rl.compat.gym.simulators.mujoco_viewers import DEFAULT_SIZE, MjRenderContextOffscreen, MjViewer

__version__ = "1.50.1.68"

_leniency = SimpleNamespace(depth=0)


class MujocoException(Exception):
    pass


@contextlib.contextmanager
def ignore_mujoco_warnings() -> Iterator[None]:
    _leniency.depth += 1
    try:
        yield
    finally:
        _leniency.depth -= 1


def get_version() -> str:
    return __version__


def load_model_from_path(path: Any) -> PyMjModel:
    path = Path(os.fsdecode(path)).absolute()
    if path.suffix == ".mjb":
        return load_model_from_mjb(path.read_bytes())
    text = path.read_text(encoding="utf-8")
    try:
        return PyMjModel(mjcf.compiled(text, path.parent), text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def load_model_from_xml(xml_str: str) -> PyMjModel:
    return PyMjModel(mjcf.compiled(xml_str, Path.cwd()), xml_str)


def load_model_from_mjb(mjb_bytes: bytes) -> PyMjModel:
    return PyMjModel(mujoco.MjModel.from_binary_path("model.mjb", {"model.mjb": mjb_bytes}))


class MjModel(OldModel):
    def __init__(self, xml_path: Any) -> None:
        super().__init__(MjSim(load_model_from_path(xml_path)))


class MjSimState(NamedTuple):
    time: float
    qpos: np.ndarray
    qvel: np.ndarray
    act: np.ndarray | None
    udd_state: dict[str, Any]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MjSimState) and np.array_equal(self.flatten(), other.flatten())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def flatten(self) -> np.ndarray:
        own = [value for _, value in sorted((self.udd_state or {}).items())]
        return np.concatenate([self.time, self.qpos, self.qvel, () if self.act is None else self.act, *own], axis=None)

    @staticmethod
    def from_flattened(array: np.ndarray, sim: "MjSim") -> "MjSimState":
        model, shapes = sim.model, {key: np.shape(value) for key, value in sorted(sim.udd_state.items())}
        sizes = 1, model.nq, model.nv, model.na, *(int(np.prod(shape)) for shape in shapes.values())
        time, qpos, qvel, act, *own, _ = np.split(np.asarray(array), np.cumsum(sizes))
        udd_state = {key: part.reshape(shape)[()] for (key, shape), part in zip(shapes.items(), own, strict=True)}
        return MjSimState(time[0], qpos, qvel, act if model.na else None, udd_state)


class MjSim:
    def __init__(
        self,
        model: PyMjModel,
        data: PyMjData | None = None,
        nsubsteps: int = 1,
        udd_callback: Callable[["MjSim"], dict[str, Any]] | None = None,
    ) -> None:
        self.model, self.data, self.nsubsteps = model, data or PyMjData(model), nsubsteps
        self.udd_callback = udd_callback
        self.udd_state: dict[str, Any] = {}
        self.extras: dict[str, Any] = {}
        self.render_contexts: list[Any] = []
        self.forward()
        self.step_udd()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "render_contexts": []}

    def reset(self) -> None:
        mujoco.mj_resetData(self.model.ptr, self.data.ptr)
        self.udd_state = {}
        self.step_udd()

    def forward(self) -> None:
        self._run(mujoco.mj_forward)

    def set_constants(self) -> None:
        self._run(mujoco.mj_setConst)

    def step(self, with_udd: bool = True) -> None:
        if with_udd:
            self.step_udd()
        self._run(mujoco.mj_step, self.nsubsteps)

    def step_repeatedly(self, times: int) -> None:
        """In one call of MuJoCo, unless a callback is due between the steps."""
        if self.udd_callback is None:
            self._run(mujoco.mj_step, times * self.nsubsteps)
        else:
            for _ in range(times):
                self.step()

    def step_udd(self) -> None:
        if self.udd_callback is not None:
            self.udd_state = self.udd_callback(self)

    def get_state(self) -> MjSimState:
        data = self.data.ptr
        act = data.act.copy() if data.act.size else None
        return MjSimState(data.time, data.qpos.copy(), data.qvel.copy(), act, copy.deepcopy(self.udd_state))

    def set_state(self, value: MjSimState) -> None:
        data = self.data.ptr
        data.time, data.qpos[:], data.qvel[:] = value.time, value.qpos, value.qvel
        if data.act.size:
            data.act[:] = value.act
        self.udd_state = copy.deepcopy(value.udd_state) or {}

    def set_state_from_flattened(self, value: np.ndarray) -> None:
        self.set_state(MjSimState.from_flattened(value, self))

    def add_render_context(self, render_context: Any) -> None:
        self.render_contexts.append(render_context)

    def render(
        self,
        width: int | None = None,
        height: int | None = None,
        *,
        camera_name: str | None = None,
        depth: bool = False,
        mode: str = "offscreen",
        device_id: int = -1,
    ) -> Any:
        kind = MjViewer if mode == "window" else MjRenderContextOffscreen
        context = next((known for known in self.render_contexts if type(known) is kind), None) or kind(self)
        size = width or DEFAULT_SIZE, height or DEFAULT_SIZE
        context.render(*size, None if camera_name is None else self.model.camera_name2id(camera_name))
        return None if mode == "window" else context.read_pixels(*size, depth)

    def _run(self, function: Callable[..., None], *arguments: Any) -> None:
        model, data = self.model.ptr, self.data.ptr
        if model.neq:  # scripts switch equalities in the model, where the flags were
            data.eq_active[:] = model.eq_active0
        clamp_controls(model, data)
        function(model, data, *arguments)
        if (counts := data.warning.number).any():  # MuJoCo itself would start again from rest, and go on
            kind = mujoco.mjtWarning(int(counts.argmax()))
            counts[:] = 0
            if not _leniency.depth:
                raise MujocoException(
                    f"Got MuJoCo Warning: {mujoco.mju_warningText(kind, data.warning[kind].lastinfo)}"
                )
