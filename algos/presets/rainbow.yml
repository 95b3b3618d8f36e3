# Tuned settings by environment id. docs/results.rst has their scores.

CartPole-v1: &cartpole
  steps: 50_000
  v_min: 0
  v_max: 200
  gamma: 0.995
  n_step: 10
  hidden: [64]
  trunk: [64]
  batch_size: 64
  learning_rate: 2e-3
  final_learning_rate: 2e-5
  target_update_every: 256

CartPole-v0: *cartpole

# Not tuned here. DQN's run and replay for one machine, with this paper's rate.
atari:
  steps: 10_000_000
  learning_rate: 6.25e-5
  buffer_size: 100_000
  learning_starts: 20_000
  target_update_every: 8_000
  log_every: 10_000
  eval_every: 250_000
  eval_episodes: 5
