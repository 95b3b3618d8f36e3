CartPole-v1:
  steps: 100_000
  hidden: [256, 256]
  learning_rate: 1e-3
  final_learning_rate: 1e-5
  batch_size: 64
  train_every: 256
  gradient_steps: 128
  target_update_every: 256
  exploration_fraction: 0.16
  final_epsilon: 0.04
