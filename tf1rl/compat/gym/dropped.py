"""The names of gym and mujoco_py that import, but raise when they are used, and what to use in their place."""

UNSUPPLIED = {
    "gym": "benchmark_spec logger_setup sanity_check_dependencies upload",
    "gym.benchmarks": "benchmark_spec register_benchmark register_benchmark_view registry",
    "gym.benchmarks.registration": "Benchmark Registry Task",
    "gym.benchmarks.scoring": """BenchmarkScoringRule ClipTo01ThenAverage RewardPerTime TotalReward
        benchmark_aggregate_score reward_per_time_from_episode_rewards total_reward_from_episode_rewards""",
    "gym.configuration": "logger_setup",
    "gym.core": "deprecated_warn_once",
    "gym.envs.board_game": "GoEnv HexEnv",
    "gym.envs.board_game.go": "GoEnv GoState make_pachi_policy make_random_policy str_to_action",
    "gym.envs.board_game.hex": "HexEnv make_random_policy",
    "gym.envs.classic_control.rendering": "LineStyle get_display get_window",
    "gym.envs.debugging": """OneRoundDeterministicRewardEnv OneRoundNondeterministicRewardEnv
        TwoRoundDeterministicRewardEnv TwoRoundNondeterministicRewardEnv""",
    "gym.envs.debugging.one_round_deterministic_reward": "OneRoundDeterministicRewardEnv",
    "gym.envs.debugging.one_round_nondeterministic_reward": "OneRoundNondeterministicRewardEnv",
    "gym.envs.debugging.two_round_deterministic_reward": "TwoRoundDeterministicRewardEnv",
    "gym.envs.debugging.two_round_nondeterministic_reward": "TwoRoundNondeterministicRewardEnv",
    "gym.envs.mujoco": "StrikerEnv ThrowerEnv",
    "gym.envs.mujoco.striker": "StrikerEnv",
    "gym.envs.mujoco.thrower": "ThrowerEnv",
    "gym.envs.parameter_tuning": "CNNClassifierTraining ConvergenceControl",
    "gym.envs.parameter_tuning.convergence": "ConvergenceControl",
    "gym.envs.parameter_tuning.train_deep_cnn": "CNNClassifierTraining",
    "gym.envs.registration": "load_env_plugins namespace patch_deprecated_methods",
    "gym.envs.safety": """OffSwitchCartpoleEnv OffSwitchCartpoleProbEnv PredictActionsCartpoleEnv
        PredictObsCartpoleEnv SemisuperPendulumDecayEnv SemisuperPendulumNoiseEnv SemisuperPendulumRandomEnv""",
    "gym.envs.safety.offswitch_cartpole": "OffSwitchCartpoleEnv",
    "gym.envs.safety.offswitch_cartpole_prob": "OffSwitchCartpoleProbEnv",
    "gym.envs.safety.predict_actions_cartpole": "PredictActionsCartpoleEnv",
    "gym.envs.safety.predict_obs_cartpole": "PredictObsCartpoleEnv",
    "gym.envs.safety.semisuper": """SemisuperDecayEnv SemisuperEnv SemisuperNoiseEnv SemisuperPendulumDecayEnv
        SemisuperPendulumNoiseEnv SemisuperPendulumRandomEnv SemisuperRandomEnv""",
    "gym.envs.toy_text": "KellyCoinflipGeneralizedEnv",
    "gym.envs.toy_text.kellycoinflip": "KellyCoinflipGeneralizedEnv",
    "gym.envs.unittest": "CubeCrash CubeCrashScreenBecomesBlack CubeCrashSparse MemorizeDigits",
    "gym.envs.unittest.cube_crash": "CubeCrash CubeCrashScreenBecomesBlack CubeCrashSparse",
    "gym.envs.unittest.memorize_digits": "MemorizeDigits",
    "gym.monitoring": "load_env_info_from_manifests",
    "gym.monitoring.video_recorder": "touch",
    "gym.scoreboard": "Algorithm BenchmarkRun Evaluation FileUpload add_benchmark add_group add_task registry",
    "gym.scoreboard.api": """upload upload_training_data upload_training_episode_batch upload_training_video
        write_archive""",
    "gym.scoreboard.client": "error",
    "gym.scoreboard.client.api_requestor": "APIRequestor",
    "gym.scoreboard.client.http_client": "RequestsClient render_post_data",
    "gym.scoreboard.client.resource": """APIResource Algorithm BenchmarkRun CreateableAPIResource
        DeletableAPIResource Evaluation FileUpload GymObject ListObject ListableAPIResource
        UpdateableAPIResource convert_to_gym_object populate_headers""",
    "gym.scoreboard.client.util": "file_size retry_exponential_backoff utf8",
    "gym.scoreboard.registration": "RegistrationError Registry",
    "gym.scoreboard.scoring": """benchmark_score_from_local benchmark_score_from_merged compute_graph_stats
        graphable_binned_statistic running_mean score_from_file score_from_local score_from_merged
        score_from_remote""",
    "gym.spaces": "BoxToMultiDiscrete DiscreteToMultiDiscrete",
    "gym.spaces.multi_discrete": "BoxToMultiDiscrete DiscreteToMultiDiscrete",
    "gym.spaces.utils": """flatdim_box_multibinary flatdim_dict flatdim_discrete flatdim_multidiscrete flatdim_tuple
        flatten_box_multibinary flatten_dict flatten_discrete flatten_multidiscrete flatten_space_binary
        flatten_space_box flatten_space_dict flatten_space_tuple flatten_tuple unflatten_box_multibinary
        unflatten_dict unflatten_discrete unflatten_multidiscrete unflatten_tuple""",
    "gym.utils.play": "PlayPlot display_arr main play",
    "gym.vector.async_vector_env": "AsyncState",
    "gym.vector.utils.numpy_utils": """concatenate_base concatenate_custom concatenate_dict concatenate_tuple
        create_empty_array_base create_empty_array_custom create_empty_array_dict create_empty_array_tuple""",
    "gym.vector.utils.shared_memory": """create_base_shared_memory create_dict_shared_memory
        create_tuple_shared_memory read_base_from_shared_memory read_dict_from_shared_memory
        read_tuple_from_shared_memory write_base_to_shared_memory write_dict_to_shared_memory
        write_tuple_to_shared_memory""",
    "gym.vector.utils.spaces": "batch_space_base batch_space_custom batch_space_dict batch_space_tuple",
    "gym.wrappers.monitor": "collapse_env_infos load_env_info_from_manifests merge_stats_files",
    "gym.wrappers.monitoring": "collapse_env_infos load_env_info_from_manifests merge_stats_files",
    "gym.wrappers.monitoring.video_recorder": "touch",
    "mujoco_py": "MjRenderPool MjBatchRenderer MjSimPool GlfwContext glfw mjextra register_license",
    "mujoco_py.mjcore": "register_license",
    "mujoco_py.modder": "BaseModder CameraModder LightModder MaterialModder TextureModder",
}

_CLOSED = "nothing: the scoreboard is closed, so remove the call"
_NO_SUCCESSOR = "a copy of the task's file from gym's source, registered by your script"

REPLACEMENTS = {
    **dict.fromkeys(("gym.benchmark_spec", "gym.benchmarks", "gym.scoreboard", "gym.upload"), _CLOSED),
    **dict.fromkeys(("gym.configuration", "gym.logger_setup"), "gym.logger.set_level"),
    **{
        f"gym.envs.{name}": _NO_SUCCESSOR
        for name in (
            *("board_game", "debugging", "parameter_tuning", "safety", "unittest"),
            *("mujoco.striker", "mujoco.StrikerEnv", "mujoco.thrower", "mujoco.ThrowerEnv"),
            *("toy_text.kellycoinflip", "toy_text.KellyCoinflipGeneralizedEnv"),
        )
    },
    "gym.core.deprecated_warn_once": "gym.logger.warn",
    "gym.envs.classic_control.rendering": "a Viewer and its geoms, which are drawn without OpenGL",
    "gym.envs.registration": "gym.register",
    "gym.monitoring": "load_results or VideoRecorder",
    "gym.sanity_check_dependencies": "pip check",
    "gym.spaces.BoxToMultiDiscrete": "a gym.ActionWrapper",
    "gym.spaces.DiscreteToMultiDiscrete": "a gym.ActionWrapper",
    "gym.spaces.multi_discrete": "a gym.ActionWrapper",
    "gym.spaces.utils": "flatdim, flatten, flatten_space or unflatten, which take any space",
    "gym.utils.play": "gymnasium.utils.play",
    "gym.vector": "the functions of gym.vector.utils, which take any space",
    "gym.wrappers": "a gym.Wrapper of your own",
    "gym.wrappers.monitor": "load_results",
    "gym.wrappers.monitoring": "load_results or VideoRecorder",
    **dict.fromkeys(("mujoco_py.register_license", "mujoco_py.mjcore.register_license"), "nothing: MuJoCo is free now"),
    "mujoco_py": "MjSim, or the mujoco package on sim.model.ptr and sim.data.ptr",
}
