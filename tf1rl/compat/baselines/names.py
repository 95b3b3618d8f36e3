"""The modules of baselines, and what stands in for each where it is not installed."""

from tf1rl.compat.tables import Modules, each

URL = "git+https://github.com/openai/baselines@ea25b9e8b234e6ee1bca43083f8f3cf974143998"
_BASELINES = "tf1rl.compat.baselines"

MODULES: Modules = {
    "baselines": (),
    "baselines.logger": (f"{_BASELINES}.logger",),
    "baselines.bench": (f"{_BASELINES}.monitor",),
    "baselines.bench.monitor": (f"{_BASELINES}.monitor",),
    "baselines.common": (f"{_BASELINES}.helpers",),
    **each("baselines.common", "math_util misc_util running_mean_std schedules", f"{_BASELINES}.helpers"),
    "baselines.common.atari_wrappers": (f"{_BASELINES}.atari",),
    "baselines.common.distributions": (f"{_BASELINES}.distributions",),
    **each("baselines.common", "input models", f"{_BASELINES}.models"),
    "baselines.common.tf_util": (f"{_BASELINES}.tf_util",),
    "baselines.common.vec_env": (f"{_BASELINES}.vec_env",),
    **each(
        "baselines.common.vec_env",
        """dummy_vec_env shmem_vec_env subproc_vec_env vec_env vec_frame_stack vec_monitor vec_normalize
        vec_remove_dict_obs""",
        f"{_BASELINES}.vec_env",
    ),
    "baselines.a2c": (),
    "baselines.a2c.utils": (f"{_BASELINES}.models",),
    "baselines.deepq": (f"{_BASELINES}.deepq", f"{_BASELINES}.q_graph", f"{_BASELINES}.replay"),
    "baselines.deepq.deepq": (f"{_BASELINES}.deepq",),
    **each("baselines.deepq", "build_graph models utils", f"{_BASELINES}.q_graph"),
    "baselines.deepq.replay_buffer": (f"{_BASELINES}.replay",),
    "baselines.ppo2": (),
    "baselines.ppo2.ppo2": (f"{_BASELINES}.ppo2",),
}

# Its setup.py looks for TensorFlow, which an isolated build would hide.
REAL_LIBRARY = f"the real library (pip install --no-deps --no-build-isolation {URL} tqdm)"
REPLACEMENTS = {"baselines": REAL_LIBRARY}


def lacking(what: str) -> str:
    """The message for an argument that only the real library takes."""
    return f"{what} is not supplied by tf1rl.compat. In its place, use {REAL_LIBRARY}."
