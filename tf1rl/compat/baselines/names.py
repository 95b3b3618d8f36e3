"""The modules of baselines, and what stands in for each where it is not installed."""

from tf1rl.compat.tables import Modules, each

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
        "dummy_vec_env shmem_vec_env subproc_vec_env vec_env vec_frame_stack vec_monitor vec_normalize",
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

REPLACEMENTS = {
    "baselines.a2c": "tf1rl's own algorithms (tf1rl train --help)",
    "baselines.ddpg": "tf1rl train ddpg",
    "baselines.ppo1": "baselines.ppo2, or tf1rl train ppo",
    "baselines.run": "tf1rl train",
    "baselines.results_plotter": "tf1rl plot",
    "baselines.trpo_mpi": "tf1rl's own algorithms (tf1rl train --help)",
    "baselines.common.cmd_util": "gym.make, bench.Monitor and common.vec_env",
    "baselines.common.mpi_adam": "tf.train.AdamOptimizer",
}
