"""``gym.envs.mujoco.mujoco_env``, the parent of users' own MuJoCo tasks."""

import functools
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from tf1rl.compat.gym import core, spaces
from tf1rl.compat.gym.simulators import mujoco_py, mujoco_structs, mujoco_viewers
from tf1rl.compat.gym.simulators.mujoco_viewers import DEFAULT_SIZE
from tf1rl.compat.gym.utils import seeding

_FOLDER = Path(gymnasium.__file__).parent / "envs" / "mujoco"

location = SimpleNamespace(__file__=str(_FOLDER / "mujoco_env.py"))  # scripts look for the assets beside it


def convert_observation_to_space(observation: Any) -> Any:
    if isinstance(observation, dict):
        return spaces.Dict(OrderedDict((key, convert_observation_to_space(part)) for key, part in observation.items()))
    return spaces.Box(-np.inf, np.inf, np.shape(observation), np.asarray(observation).dtype)


class MujocoEnv(core.Env):
    """A subclass with ``_step`` gets mujoco_py 0.5's ``model`` and ``data``, and one with ``step`` 1.50's."""

    def __init__(self, model_path: Any, frame_skip: int) -> None:
        self.frame_skip = frame_skip
        self.viewer: Any = None
        self.sim = mujoco_py.MjSim(mujoco_py.load_model_from_path(_FOLDER / "assets" / model_path))
        old_model = mujoco_structs.OldModel(self.sim)
        steps_as_before = any(
            vars(parent)["_step"] is vars(parent).get("step")
            for parent in type(self).__mro__
            if "_step" in vars(parent) and not parent.__module__.startswith("tf1rl.")
        )
        self.model: Any = old_model if steps_as_before else self.sim.model
        self.data: Any = old_model.data if steps_as_before else self.sim.data
        for name in ("data", "forward", "step", "_compute_subtree"):  # for older scripts that reach into a bundled task
            setattr(self.sim.model, name, getattr(old_model, name))
        modes = ["human", "rgb_array", "depth_array"]
        self.metadata = {"render.modes": modes, "video.frames_per_second": round(1 / self.dt)}
        self.init_qpos, self.init_qvel = self.sim.data.qpos.copy(), self.sim.data.qvel.copy()
        self.np_random, _ = seeding.np_random()
        self._set_action_space()
        observation, *_ = self.step(np.zeros(self.model.nu, np.float32))
        self.obs_dim = np.size(observation)
        self._set_observation_space(observation)
        self.seed()

    # A subclass may have a constructor of its own, which makes only a model or a sim.
    @functools.cached_property
    def sim(self) -> Any:
        return self.model.sim

    @functools.cached_property
    def _viewers(self) -> dict[str, Any]:
        return {}

    @property
    def _has_old_form(self) -> bool:
        return isinstance(self.model, mujoco_structs.OldModel)

    def reset_model(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no reset_model.")

    def viewer_setup(self) -> None:
        """A subclass may place the camera."""

    @property
    def dt(self) -> float:
        return self.model.opt.timestep * self.frame_skip

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self) -> Any:
        self.sim.reset()
        return self.reset_model()

    def set_state(self, qpos: Any, qvel: Any) -> None:
        shapes, expected = (np.shape(qpos), np.shape(qvel)), ((self.model.nq,), (self.model.nv,))
        assert shapes == expected, f"qpos and qvel need the shapes {expected}, but have {shapes}."
        self.sim.set_state(self.sim.get_state()._replace(qpos=qpos, qvel=qvel))
        self.sim.forward()

    def do_simulation(self, ctrl: Any, n_frames: int) -> None:
        self.sim.data.ptr.ctrl[:] = np.ravel(ctrl)
        if self._has_old_form:  # which went on after MuJoCo's warnings
            for _ in range(n_frames):
                self.model.step()
        else:
            self.sim.step_repeatedly(n_frames)

    def state_vector(self) -> np.ndarray:
        return np.concatenate([self.sim.data.qpos, self.sim.data.qvel])

    def get_body_com(self, body_name: str) -> np.ndarray:
        """The centre of mass of the body and all that it carries. From gym 0.9.6 on, the body's origin."""
        if self._has_old_form:
            return self.sim.data.subtree_com[self.sim.model.body_name2id(body_name)].copy()
        return self.sim.data.get_body_xpos(body_name)

    def get_body_comvel(self, body_name: str) -> np.ndarray:
        return self.sim.data.subtree_linvel[self.sim.model.body_name2id(body_name)].copy()

    def get_body_xmat(self, body_name: str) -> np.ndarray:
        return self.sim.data.get_body_xmat(body_name).copy()

    def render(
        self,
        mode: str = "human",
        width: int = DEFAULT_SIZE,
        height: int = DEFAULT_SIZE,
        camera_id: int | None = None,
        camera_name: str | None = None,
        close: bool = False,
    ) -> Any:
        if close:
            return MujocoEnv.close(self)
        viewer = self._get_viewer(mode)
        if mode == "human":
            return viewer.render()
        if camera_id is None and (camera_name or "track" in self.sim.model.camera_names):
            camera_id = self.sim.model.camera_name2id(camera_name or "track")
        viewer.render(width, height, camera_id)
        colours, depths = viewer.read_pixels(width, height)
        return (depths if mode == "depth_array" else colours)[::-1]

    def close(self) -> None:
        if "human" in self._viewers:
            self._viewers["human"].finish()
        self.viewer, self._viewers = None, {}

    def _get_viewer(self, mode: str = "human") -> Any:
        if mode in self._viewers:
            self.viewer = self._viewers[mode]
        else:
            kind = mujoco_viewers.MjViewer if mode == "human" else mujoco_viewers.MjRenderContextOffscreen
            self.viewer = self._viewers[mode] = kind(self.sim)
            self.viewer_setup()
        return self.viewer

    def _set_action_space(self) -> Any:
        self.action_space = spaces.Box(*self.sim.model.ptr.actuator_ctrlrange.T)
        return self.action_space

    def _set_observation_space(self, observation: Any) -> Any:
        self.observation_space = convert_observation_to_space(observation)
        return self.observation_space
