"""atari_py, mujoco_py, and the tasks on them."""

import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest

from tf1rl.compat.gym import window
from tf1rl.compat.gym.simulators import mujoco_viewers
from tf1rl.compat.gym.utils.extras import imported
from tf1rl.compat.stand_ins import resolve

gym, atari_py, mujoco_py = map(resolve, ("gym", "atari_py", "mujoco_py"))

ARM = """
<mujoco>
  <!-- a comment -- that XML forbids -->
  <compiler coordinate="{coordinate}"/><option apirate="200" {option}/><size nstack="10"/>
  <worldbody>
    <geom type="plane" size="9 9 1" pos="0 0 1"/>
    <body name="upper" pos="0 0 1" euler="0 0 90">
      <joint name="shoulder" pos="{shoulder}" axis="{axis}" range="-1 1"/>
      <geom type="capsule" size="0.1" fromto="{shoulder} {elbow}"/>
      <body name="hand" pos="{elbow}" euler="0 0 {turn}">
        <joint name="wrist" type="ball" pos="{centre}"/><geom size="0.1" pos="{centre}"/>
        <site name="tip" pos="{centre}"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" ctrllimited="true" ctrlrange="-2 2"/></actuator>
</mujoco>
"""
LOCAL = {"coordinate": "local", "shoulder": "0 0 0", "axis": "0 1 0", "elbow": "1 0 0", "centre": "0 0 0", "turn": 0}
GLOBAL = {
    "coordinate": "global",
    "shoulder": "0 0 1",
    "axis": "-1 0 0",
    "elbow": "0 1 1",
    "centre": "0 1 1",
    "turn": 90,
}


def arm(form=LOCAL, option='collision="predefined"'):
    return ARM.format(**form, option=option)


def swung(xml, steps=100):
    sim = mujoco_py.MjSim(mujoco_py.load_model_from_xml(xml), nsubsteps=steps)
    sim.step()
    return sim


def test_global_coordinates_give_the_motion_of_local_ones():
    local, converted = swung(arm()), swung(arm(GLOBAL))
    assert local.data.get_joint_qpos("shoulder") > np.radians(5)  # a range without `limited` is no limit
    np.testing.assert_allclose(converted.get_state().flatten(), local.get_state().flatten(), atol=1e-9)
    np.testing.assert_allclose(converted.data.get_site_xpos("tip"), local.data.get_body_xpos("hand"), atol=1e-9)


def test_only_predefined_pairs_collide():
    assert (swung(arm(), 1).data.ncon, swung(arm(option='collision="all"'), 1).data.ncon > 0) == (0, True)


def test_capsules_weigh_what_they_did():
    model = mujoco_py.load_model_from_xml(arm())
    mass = 1000 * np.pi * 0.1**2 * 1.1
    assert (model.body_mass[1], model.body_inertia[1].min()) == pytest.approx((mass, mass * 0.1**2 / 2))
    assert gym.make("HalfCheetah-v2").model.body_mass.sum() == pytest.approx(14)


def test_included_files_are_converted_and_an_unknown_attribute_is_named(tmp_path):
    (tmp_path / "arm.xml").write_text(arm(GLOBAL))
    (tmp_path / "main.xml").write_text('<mujoco><include file="arm.xml"/></mujoco>')
    assert mujoco_py.load_model_from_path(tmp_path / "main.xml").body_names == ("world", "upper", "hand")
    with pytest.raises(ValueError, match=r"no faithful conversion.*impedance"):
        mujoco_py.load_model_from_xml(arm(option='impedance="constant"'))


def test_the_outermost_class_of_defaults_may_have_any_name():
    model = mujoco_py.load_model_from_xml("""
        <mujoco>
          <default class="all"><geom size="1"/><default class="main"><geom size="2"/></default></default>
          <worldbody><geom/><body childclass="main"><geom/><geom class="all"/></body></worldbody>
        </mujoco>""")
    assert model.geom_size[:, 0].tolist() == [1, 2, 1]


def test_names_states_and_velocities():
    sim = swung(arm())
    model, data, state = sim.model, sim.data, sim.get_state()
    assert (model.joint_name2id("wrist"), model.site_id2name(0), model.get_joint_qpos_addr("wrist")) == (
        1,
        "tip",
        (1, 5),
    )
    with pytest.raises(ValueError, match=r"no body 'foot'.*'hand'"):
        data.get_body_xpos("foot")
    sim.forward()
    speed = np.linalg.norm(data.get_site_xvelp("tip"))
    assert speed == pytest.approx(data.get_joint_qvel("shoulder"))  # at a distance of 1
    twin = copy.deepcopy(sim)
    twin.step()
    assert twin.get_state() != sim.get_state() == state
    twin.set_state_from_flattened(state.flatten())
    assert twin.get_state() == state
    data.ctrl[:] = 5
    mujoco_py.functions.mj_kinematics(model, data)
    sim.step()
    assert (data.ctrl[0], model.jnt_type[1]) == (2, mujoco_py.const.JNT_BALL)


def test_an_unstable_simulation_raises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    sim = swung(arm())
    sim.data.qvel[0] = np.nan
    with pytest.raises(mujoco_py.MujocoException, match="QVEL"):
        sim.step()


@pytest.mark.parametrize("has_binaries", [False, True])
def test_a_packages_own_copy_of_the_bindings_gives_way_unless_it_can_load(old, tmp_path, monkeypatch, has_binaries):
    monkeypatch.setenv("MUJOCO_PY_MJPRO_PATH", str(tmp_path / ("tasks" if has_binaries else "absent")))
    script = """
        from tasks import mujoco_py
        from tasks.mujoco_py.mjlib import mjlib
        from unrelated.mujoco_py import IS_OWN
        model = mujoco_py.MjModel("arm.xml")
        model.step()
        print(model.data.time > 0)
        mjlib.mj_resetData(model.ptr, model.data.ptr)
        print(model.data.time)
    """
    files = {"script.py": script, "arm.xml": ARM.format(option="", **LOCAL), "unrelated/mujoco_py.py": "IS_OWN = 1"}
    files |= {"tasks/mujoco_py/__init__.py": "print('own')\nraise SystemExit", "tasks/mujoco_py/mjlib.py": ""}
    assert old(files).stdout == ("own\n" if has_binaries else "True\n0.0\n")


def test_own_tasks_in_both_forms(tmp_path):
    class Base(gym.envs.mujoco.mujoco_env.MujocoEnv):
        def reset_model(self):
            self.set_state(self.init_qpos, self.init_qvel)

    class Newer(Base):
        def step(self, action):
            self.do_simulation(action, self.frame_skip)
            return self.sim.data.qpos.copy(), 0, False, {}

    class Older(Base):
        def _step(self, action):
            self.do_simulation(action, self.frame_skip)
            return self.model.data.qpos[:, 0], 0, False, {}

    (tmp_path / "arm.xml").write_text(arm())
    newer, older = (kind(str(tmp_path / "arm.xml"), 3) for kind in (Newer, Older))
    newer.reset(), older.reset()
    assert (newer.get_body_com("upper")[1], older.get_body_com("upper")[1] > 0.5) == (0, True)
    assert (older.model.body_names[1], older.action_space.high[0], older.observation_space.shape) == (b"upper", 2, (5,))
    np.testing.assert_array_equal(newer.step(np.ones((1, 1)))[0], older.step([1])[0])


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    "name", ["Hopper", "Walker2d", "Swimmer", "Reacher", "InvertedDoublePendulum", "InvertedPendulum"]
)
def test_on_the_same_model_a_task_is_gymnasiums_v4(name):
    old, new = gym.make(f"{name}-v2").unwrapped, gymnasium.make(f"{name}-v4").unwrapped
    old.seed(0), old.action_space.seed(0), old.reset()
    new.model, new.data = old.model.ptr, copy.copy(old.data.ptr)
    for _ in range(30):
        action = old.action_space.sample()
        for ours, theirs in zip(old.step(action)[:3], new.step(action)[:3], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_bundled_task_takes_weights_and_subclasses():
    class Backwards(gym.envs.mujoco.AntEnv):
        def _step(self, action):
            observation, _, self.done, info = super()._step(action)
            return observation, -info["reward_forward"], self.done, info

    ant = Backwards()
    ant.reset()
    steps = [ant.step(np.zeros(8)) for _ in range(20)]
    assert (steps[-1][0].shape, any(step[0][27:].any() for step in steps)) == ((111,), True)  # it feels the floor
    hopper = gym.make("Hopper-v3", exclude_current_positions_from_observation=False, healthy_reward=100).unwrapped
    twin = pickle.loads(pickle.dumps(hopper))
    assert (twin.reset().shape, round(twin.step(np.zeros(3))[1]), twin.model.data.qpos.shape) == ((12,), 100, (6, 1))
    with pytest.raises(TypeError, match="Did you mean healthy_reward"):
        gym.make("Hopper-v3", helthy_reward=1)


@pytest.mark.parametrize("env_id", ["InvertedPendulum-v2", "InvertedPendulum-v5"])
def test_monitor_goes_on_without_opengl(env_id, tmp_path, monkeypatch, capsys):
    def refuse(process):
        raise ImportError(f"no library for {env_id}")

    monkeypatch.setattr(mujoco_viewers, "_opengl", refuse)
    env = gym.wrappers.Monitor(gym.make(env_id), tmp_path)
    env.reset()
    while not env.step([1])[2]:
        pass
    with pytest.raises(window.CannotDraw, match="OpenGL"):
        env.render("rgb_array")
    env.close()
    results = gym.wrappers.monitor.load_results(tmp_path)
    assert (results["episode_lengths"], results["videos"]) == ([env.get_total_steps()], [])
    assert "No video is recorded" in capsys.readouterr().err


def test_an_emulator_takes_bytes_and_fills_buffers():
    ale = atari_py.ALEInterface()
    ale.setFloat(b"repeat_action_probability", 0)
    ale.loadROM(atari_py.get_game_path("pong").encode())
    assert (ale.getScreenDims(), ale.getMinimalActionSet().tolist()) == ((160, 210), [0, 1, 3, 4, 11, 12])
    buffer = np.zeros(210 * 160 * 4, np.uint8)
    ale.getScreenRGB(buffer)
    np.testing.assert_array_equal(buffer.reshape(210, 160, 4)[..., 2::-1], ale.getScreenRGB2())
    with pytest.raises(OSError, match="Did you mean pong"):
        atari_py.get_game_path("pongg")


def test_the_emulators_own_bindings_give_red_green_and_blue():
    ale = resolve("ale_python_interface").ALEInterface()
    ale.loadROM(atari_py.get_game_path("pong").encode())
    ale.act(0)
    np.testing.assert_array_equal(ale.getScreenRGB(), ale.getScreenRGB2(np.zeros((210, 160, 3), np.uint8)))


def test_a_game_repeats_from_a_cloned_state_and_can_be_preprocessed():
    env = gym.wrappers.AtariPreprocessing(gym.make("PongNoFrameskip-v0"), scale_obs=True)
    env.seed(0)
    assert env.reset() in env.observation_space
    game, state, memories = env.unwrapped, env.clone_full_state(), []
    actions = [2, 3] * 50 + [0] * 20  # a state lacks the last action, which may stick, so end as the reset did
    for _ in range(2):
        game.restore_full_state(state)
        memories.append([(game.step(action), game._get_ram())[1] for action in actions])
    np.testing.assert_array_equal(*memories)
    assert (memories[0][0] != memories[0][-1]).any()


def test_a_missing_simulator_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[mujoco\]"'):
        imported("mujoco", "mujoco")
