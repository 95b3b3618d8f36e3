# Tuned settings by environment id. docs/results.rst has their scores.

CartPole-v1: &cartpole
  steps: 200_000
  rollout_steps: 32
  optimizer: adam
  learning_rate: 3e-3
  entropy_coef: 0
  normalize_rewards: true
  final_learning_rate: 1e-5

CartPole-v0: *cartpole

# Not tuned here. The settings of baselines' a2c.
atari:
  steps: 10_000_000
  n_envs: 16
  activation: relu
  final_learning_rate: 0
  log_every: 10_000
  eval_every: 250_000
  eval_episodes: 5
