# Tuned settings by environment id. docs/results.rst has their scores.

CartPole-v1: &cartpole
  steps: 200_000
  n_envs: 8
  rollout_steps: 128
  batch_size: 256
  epochs: 10
  actor_learning_rate: 4e-3
  final_learning_rate: 1e-4

CartPole-v0: *cartpole
