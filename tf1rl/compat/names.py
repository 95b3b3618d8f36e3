"""The table of old modules, and of what stands in for each."""

import time
from types import SimpleNamespace

_GYM, _BASELINES, _KERAS = "tf1rl.compat.gym", "tf1rl.compat.baselines", "tf_keras.api._v1.keras"
_V1 = "tensorflow.compat.v1"
_CELLS = f"{_KERAS}.__internal__.legacy.rnn_cell"


def _each(package: str, modules: str, *sources: str) -> dict[str, tuple[str, ...]]:
    return {f"{package}.{module}": sources for module in modules.split()}


MODULES: dict[str, tuple[str, ...]] = {
    "tensorflow": ("tf1rl.compat.graph_mode:version", _V1),
    "tensorflow.compat": ("tensorflow.compat",),
    "tensorflow.layers": (f"{_KERAS}.__internal__.legacy.layers",),
    "tensorflow.nn": (f"{_V1}.nn",),
    "tensorflow.nn.rnn_cell": (_CELLS,),
    "tensorflow.contrib": (),
    "tensorflow.contrib.distributions": ("tf1rl.compat.contrib:distributions", f"{_V1}.distributions"),
    "tensorflow.contrib.framework": (
        "tf1rl.compat.contrib:framework",
        "tf_slim.ops.variables",
        "tf_slim.ops.arg_scope",
    ),
    "tensorflow.contrib.layers": tuple(
        f"tf_slim.layers.{name}"
        for name in ("layers", "initializers", "regularizers", "optimizers", "summaries", "normalization")
    ),
    "tensorflow.contrib.layers.python": (),
    "tensorflow.contrib.layers.python.layers": ("tf_slim.layers",),
    "tensorflow.contrib.losses": ("tf_slim.losses",),
    "tensorflow.contrib.rnn": ("tf1rl.compat.contrib:rnn", _CELLS),
    "tensorflow.contrib.slim": ("tf_slim",),
    "keras": (_KERAS,),
    "keras.layers": (f"{_KERAS}.layers",),
    **_each(
        "keras.layers",
        "advanced_activations convolutional core merge normalization pooling recurrent",
        f"{_KERAS}.layers",
    ),
    "keras.utils": (f"{_KERAS}.utils",),
    "keras.utils.np_utils": (f"{_KERAS}.utils",),
    "zhusuan": (),
    "zhusuan.distributions": ("tf1rl.distributions",),
    "numpy": ("tf1rl.compat.old_numpy:names", "numpy"),
    "scipy": ("scipy",),
    "scipy.misc": ("tf1rl.compat.old_scipy",),
    "collections": ("collections", "collections.abc"),
    "time": ("time", "tf1rl.compat.names:_old_time"),
    "gym": (f"{_GYM}.core", f"{_GYM}.registration", f"{_GYM}.spaces:top_level"),
    "gym.core": (f"{_GYM}.core",),
    "gym.envs": (f"{_GYM}.registration",),
    "gym.envs.registration": (f"{_GYM}.registration",),
    **_each("gym.envs", "atari box2d classic_control mujoco toy_text", f"{_GYM}.bundled:classes"),
    **_each(
        "gym.envs.classic_control",
        "acrobot cartpole continuous_mountain_car mountain_car pendulum",
        f"{_GYM}.bundled:classes",
    ),
    **_each("gym.envs.toy_text", "blackjack cliffwalking frozen_lake taxi", f"{_GYM}.bundled:classes"),
    **_each("gym.envs.box2d", "bipedal_walker car_racing lunar_lander", f"{_GYM}.bundled:classes"),
    **_each("gym.envs.toy_text", "discrete utils", f"{_GYM}.tabular"),
    "gym.envs.classic_control.rendering": (f"{_GYM}.rendering",),
    "gym.error": ("gymnasium.error",),
    "gym.logger": (f"{_GYM}.utils:logger",),
    "gym.spaces": (f"{_GYM}.spaces",),
    **_each("gym.spaces", "box dict discrete multi_binary multi_discrete space tuple utils", f"{_GYM}.spaces"),
    "gym.utils": ("gymnasium.utils",),
    "gym.utils.seeding": (f"{_GYM}.utils",),
    "gym.wrappers": (f"{_GYM}.wrappers",),
    **_each("gym.wrappers", "monitor time_limit", f"{_GYM}.wrappers"),
    "baselines": (),
    "baselines.logger": (f"{_BASELINES}.logger",),
    "baselines.bench": (f"{_BASELINES}.monitor",),
    "baselines.bench.monitor": (f"{_BASELINES}.monitor",),
    "baselines.common": (f"{_BASELINES}.helpers",),
    **_each("baselines.common", "math_util misc_util running_mean_std schedules", f"{_BASELINES}.helpers"),
    "baselines.common.atari_wrappers": (f"{_BASELINES}.atari",),
    "baselines.common.distributions": (f"{_BASELINES}.distributions",),
    **_each("baselines.common", "input models", f"{_BASELINES}.models"),
    "baselines.common.tf_util": (f"{_BASELINES}.tf_util",),
    "baselines.common.vec_env": (f"{_BASELINES}.vec_env",),
    **_each(
        "baselines.common.vec_env",
        "dummy_vec_env shmem_vec_env subproc_vec_env vec_env vec_frame_stack vec_monitor vec_normalize",
        f"{_BASELINES}.vec_env",
    ),
    "baselines.a2c": (),
    "baselines.a2c.utils": (f"{_BASELINES}.models",),
    "baselines.deepq": (f"{_BASELINES}.deepq", f"{_BASELINES}.q_graph", f"{_BASELINES}.replay"),
    "baselines.deepq.deepq": (f"{_BASELINES}.deepq",),
    **_each("baselines.deepq", "build_graph models utils", f"{_BASELINES}.q_graph"),
    "baselines.deepq.replay_buffer": (f"{_BASELINES}.replay",),
    "baselines.ppo2": (),
    "baselines.ppo2.ppo2": (f"{_BASELINES}.ppo2",),
}
"""A name comes from the first source that has it: a module, or ``module:object``."""

ALIASES = {"tensorflow.compat.v1": "tensorflow", "tensorflow.keras": "keras", "tensorflow.contrib.keras": "keras"}

DISCONTINUED = ("gym", "baselines", "zhusuan")
"""Every importer gets a stand-in for these."""
OF_TENSORFLOW = ("tensorflow", "keras")
"""All but TensorFlow's own packages get a stand-in for these. The rest are only for the script's own code."""

_TFP = "the tensorflow-probability package"
REPLACEMENTS = {
    "tensorflow.contrib.cudnn_rnn": "tf.nn.rnn_cell.LSTMCell with tf.nn.dynamic_rnn",
    "tensorflow.contrib.data": "tf.data.experimental",
    "tensorflow.contrib.distributions": _TFP,
    "tensorflow.contrib.eager": "TensorFlow 2 itself, without tf1rl run",
    "tensorflow.contrib.learn": "tf.train and tf.keras",
    "tensorflow.contrib.opt": "the optimisers in tf.train",
    "tensorflow.contrib.rnn": "LSTMCell, GRUCell or BasicRNNCell",
    "tensorflow.contrib.summary": "tf.summary",
    "tensorflow.contrib.training.HParams": "types.SimpleNamespace",
    "tensorflow.estimator": "a plain session loop",
    "tensorflow.examples": "tf.keras.datasets",
    "gym.upload": "nothing: the scoreboard is closed, so remove the call",
    "gym.scoreboard": "nothing: the scoreboard is closed, so remove the call",
    "gym.vector": "baselines.common.vec_env",
    "gym.wrappers": "a gym.Wrapper of your own",
    "baselines.a2c": "tf1rl's own algorithms (tf1rl train --help)",
    "baselines.ddpg": "tf1rl train ddpg",
    "baselines.ppo1": "baselines.ppo2, or tf1rl train ppo",
    "baselines.run": "tf1rl train",
    "baselines.results_plotter": "tf1rl plot",
    "baselines.trpo_mpi": "tf1rl's own algorithms (tf1rl train --help)",
    "baselines.common.cmd_util": "gym.make, bench.Monitor and common.vec_env",
    "baselines.common.mpi_adam": "tf.train.AdamOptimizer",
    "scipy.misc": "Pillow or imageio",
    "zhusuan": "tf1rl.distributions, which is all of ZhuSuan that is supplied",
}
"""For a name that is not supplied: by the longest prefix of it that is listed here."""


_old_time = SimpleNamespace(clock=time.process_time)
