# Tuned settings by environment id. docs/results.rst has their scores.

tf1rl/CartPoleNoVelocity-v1: &cartpole
  steps: 80_000
  n_envs: 8
  normalize_observations: true
  lstm_units: 32
  value_scale: 30
  hidden: [32]
  burn_in: 4
  n_step: 5
  batch_size: 32
  tau: 0.05
  learning_rate: 3e-3
  final_learning_rate: 3e-5
  train_every: 32
  gradient_steps: 4
  final_epsilon: 0.05

CartPole-v1: *cartpole

# Not tuned here. Single frames, as in the paper, with the other settings of DQN's preset.
atari:
  steps: 10_000_000
  frame_stack: 1
  lstm_units: 512
  window_size: 10
  batch_size: 4
  learning_rate: 1e-4
  learning_starts: 50_000
  buffer_size: 400_000
  exploration_fraction: 0.1
  log_every: 10_000
  eval_every: 250_000
  eval_episodes: 5
