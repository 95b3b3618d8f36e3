# Published settings and scores on MuJoCo. docs/reproducing.rst describes the keys.
# Periods count environment steps. Noise is a share of half the action range.

td3-mujoco: &td3
  title: TD3 (Fujimoto et al., 2018)
  algorithm: td3
  source: "arXiv 1802.09477, Table 1 and section 6.1. The code and the curves: github.com/sfujim/TD3, commits bc98e62 and 34770cc"
  protocol: Ten episodes without noise every 5,000 steps, on ten seeds.
  statistic: peak
  steps: 1_000_000
  speed: 150
  settings:
    hidden: [400, 300]
    learning_rate: 1e-3
    batch_size: 100
    gamma: 0.99
    tau: 0.005
    noise_std: 0.1
    buffer_size: 1_000_000
    random_steps: 1000
    learning_starts: 50
    train_every: 50
    gradient_steps: 50
    eval_every: 5000
    eval_episodes: 10
    threads: 1
    saturation_penalty: 0
    target_noise_std: 0.2
    target_noise_clip: 0.5
    policy_delay: 2
  differences:
    - &simulator The -v4 tasks have the old rewards and observations, but a newer simulator.
    - &starts Every evaluation of every seed has the same ten starts, so their luck does not average out.
    - The updates come in blocks of 50, and not in one block after each episode. There is still one for each step.
    - The weights start from Xavier's normal distribution, and not from PyTorch's uniform one.
    - The critics see actions scaled to [-1, 1]. That changes nothing, except on InvertedPendulum.
  # Each point of a curve is a step, with the mean and the deviation of the ten seeds' evaluations there.
  tasks:
    InvertedPendulum-v4:
      then: InvertedPendulum-v1
      score: 1000
      deviation: 0
      # The paper's noise does not grow with the range, which is ±3 here.
      settings: {noise_std: 0.0333, target_noise_std: 0.0667, target_noise_clip: 0.1667}
      curve: {10_000: [72, 16], 25_000: [1000, 0], 50_000: [1000, 0], 75_000: [1000, 0], 100_000: [1000, 0],
        200_000: [1000, 0], 300_000: [1000, 0], 500_000: [912, 264], 750_000: [1000, 0], 1_000_000: [1000, 0]}
    InvertedDoublePendulum-v4:
      then: InvertedDoublePendulum-v1
      score: 9337.47
      deviation: 14.96
      curve: {10_000: [657, 99], 25_000: [8517, 2383], 50_000: [8171, 2667], 75_000: [6240, 3816],
        100_000: [7181, 3384], 200_000: [8996, 958], 300_000: [8440, 2361], 500_000: [8371, 2612],
        750_000: [8487, 1766], 1_000_000: [8483, 2578]}
    Reacher-v4:
      then: Reacher-v1
      score: -3.60
      deviation: 0.56
      curve: {10_000: [-7.45, 0.83], 25_000: [-4.79, 0.74], 50_000: [-4.67, 0.54], 75_000: [-4.47, 0.49],
        100_000: [-4.63, 0.40], 200_000: [-3.88, 0.70], 300_000: [-4.08, 0.42], 500_000: [-4.11, 0.52],
        750_000: [-4.18, 0.54], 1_000_000: [-4.22, 0.63]}
    Hopper-v4:
      then: Hopper-v1
      score: 3564.07
      deviation: 114.74
      curve: {10_000: [133, 95], 25_000: [178, 98], 50_000: [285, 69], 75_000: [505, 258], 100_000: [659, 752],
        200_000: [2441, 746], 300_000: [2410, 900], 500_000: [2933, 682], 750_000: [3461, 187], 1_000_000: [3391, 378]}
    HalfCheetah-v4:
      then: HalfCheetah-v1
      score: 9636.95
      deviation: 859.07
      settings: {random_steps: 10_000}
      curve: {10_000: [-508, 141], 25_000: [1327, 388], 50_000: [3352, 851], 75_000: [5071, 582], 100_000: [5514, 554],
        200_000: [6833, 683], 300_000: [7697, 727], 500_000: [8444, 826], 750_000: [9130, 856], 1_000_000: [9567, 833]}
    Walker2d-v4:
      then: Walker2d-v1
      score: 4682.82
      deviation: 539.64
      curve: {10_000: [185, 95], 25_000: [293, 80], 50_000: [368, 145], 75_000: [565, 227], 100_000: [770, 586],
        200_000: [2421, 872], 300_000: [3335, 957], 500_000: [4196, 549], 750_000: [4396, 501], 1_000_000: [4413, 1030]}

ddpg-mujoco:
  <<: *td3
  title: DDPG, as tuned for the TD3 paper
  algorithm: ddpg
  source: 'arXiv 1802.09477, Table 1, the column "Our DDPG". The code: github.com/sfujim/TD3, commit bc98e62'
  settings:
    hidden: [400, 300]
    learning_rate: 1e-3
    batch_size: 100
    gamma: 0.99
    tau: 0.005
    noise_std: 0.1
    buffer_size: 1_000_000
    random_steps: 1000
    learning_starts: 50
    train_every: 50
    gradient_steps: 50
    eval_every: 5000
    eval_episodes: 10
    threads: 1
    saturation_penalty: 0
  tasks:
    InvertedPendulum-v4: {then: InvertedPendulum-v1, score: 1000, settings: {noise_std: 0.0333}}
    InvertedDoublePendulum-v4: {then: InvertedDoublePendulum-v1, score: 8369.95}
    Reacher-v4: {then: Reacher-v1, score: -4.01}
    Hopper-v4: {then: Hopper-v1, score: 1860.02}
    HalfCheetah-v4: {then: HalfCheetah-v1, score: 8577.29, settings: {random_steps: 10_000}}
    Walker2d-v4: {then: Walker2d-v1, score: 3098.11}

ppo-mujoco:
  title: PPO (Schulman et al., 2017), as baselines' ppo2
  algorithm: ppo
  source: "The settings: arXiv 1707.06347, Table 3, and github.com/openai/baselines, commit ea25b9e. The scores: benchmarks_mujoco1M.htm there"
  protocol: Training episodes, on six seeds.
  statistic: last_100
  steps: 1_000_000
  speed: 3000
  settings:
    hidden: [64, 64]
    activation: tanh
    scale_actions: false
    rollout_steps: 2048
    epochs: 10
    batch_size: 64
    learning_rate: 3e-4
    final_learning_rate: 0
    adam_epsilon: 1e-5
    gamma: 0.99
    gae_lambda: 0.95
    clip_range: 0.2
    value_clip_range: 0.2
    entropy_coef: 0
    value_coef: 0.25  # ppo2 halves its value loss, and then weights it by 0.5
    max_grad_norm: 0.5
    normalize_observations: true
    normalize_rewards: true
    log_every: 10_000
    eval_every: 0
  differences:
    - *simulator
    - &bootstrap A time limit bootstraps from the last observation, where baselines treats it as a termination.
    - &statistics The running statistics of observations and rewards move once for each rollout, and not on every step.
  tasks:
    InvertedPendulum-v4: {then: InvertedPendulum-v2, score: 809}
    InvertedDoublePendulum-v4: {then: InvertedDoublePendulum-v2, score: 7103}
    Reacher-v4: {then: Reacher-v2, score: -6.71}
    Hopper-v4: {then: Hopper-v2, score: 2316}
    HalfCheetah-v4: {then: HalfCheetah-v2, score: 1669}
    Walker2d-v4: {then: Walker2d-v2, score: 3425}

trpo-mujoco:
  title: TRPO (Schulman et al., 2015), as baselines' trpo_mpi
  algorithm: trpo
  source: "github.com/openai/baselines, commit ea25b9e: its defaults, and benchmarks_mujoco1M.htm"
  protocol: Training episodes, on six seeds.
  statistic: last_100
  steps: 1_000_000
  speed: 3500
  settings:
    hidden: [32, 32]
    activation: tanh
    scale_actions: false
    rollout_steps: 1024
    max_kl: 0.01
    cg_steps: 10
    cg_damping: 0.1
    gamma: 0.99
    gae_lambda: 0.98
    epochs: 5
    batch_size: 64
    learning_rate: 1e-3
    normalize_observations: true
    normalize_rewards: true  # baselines' run.py puts every MuJoCo task in VecNormalize
    log_every: 10_000
    eval_every: 0
  differences: [*simulator, *bootstrap, *statistics]
  tasks:
    InvertedPendulum-v4: {then: InvertedPendulum-v2, score: 905}
    InvertedDoublePendulum-v4: {then: InvertedDoublePendulum-v2, score: 6732}
    Reacher-v4: {then: Reacher-v2, score: -4.82}
    Hopper-v4: {then: Hopper-v2, score: 1913}
    HalfCheetah-v4: {then: HalfCheetah-v2, score: 1290}
    Walker2d-v4: {then: Walker2d-v2, score: 2343}

sac-mujoco:
  title: SAC (Haarnoja et al., 2018), with Spinning Up's settings
  algorithm: sac
  source: "The settings: github.com/openai/spinningup, commit 038665d. The scores: arXiv 1812.05905, as github.com/vwxyzjn/cleanrl quotes them at commit fe8d8a03"
  protocol: Evaluation episodes with the mean action. The scores were read off the paper's plots, and are approximate.
  statistic: final
  steps: 1_000_000
  speed: 118
  settings:
    hidden: [256, 256]
    learning_rate: 1e-3
    batch_size: 100
    gamma: 0.99
    tau: 0.005
    temperature: 0.2
    learn_temperature: false
    buffer_size: 1_000_000
    random_steps: 10_000
    learning_starts: 1000
    train_every: 50
    gradient_steps: 50
    eval_every: 5000
    eval_episodes: 10
    threads: 1
  differences:
    - *simulator
    - *starts
    - The scores are the paper's, which learns its temperature. Spinning Up publishes only plots of its own.
    - The target is a value network's, as in the first SAC paper. The second paper and Spinning Up use the two Q-networks' targets.
    - The actor climbs the first Q-network, as in stable-baselines, and not the lower of the two.
  tasks:
    Hopper-v4: {then: Hopper-v2, score: 3250}
    HalfCheetah-v4: {then: HalfCheetah-v2, score: 11250}
    Walker2d-v4: {then: Walker2d-v2, score: 4800}
