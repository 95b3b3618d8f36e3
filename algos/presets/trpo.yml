# Tuned settings by environment id. docs/results.rst has their scores.

CartPole-v1: &cartpole
  steps: 100_000
  n_envs: 4
  rollout_steps: 256

CartPole-v0: *cartpole
