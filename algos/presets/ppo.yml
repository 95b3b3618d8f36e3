CartPole-v1:
  steps: 100_000
  n_envs: 8
  rollout_steps: 32
  batch_size: 256
  epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: 1e-3
  final_learning_rate: 1e-5
  final_clip_range: 0.02
