# Tuned settings by environment id. docs/results.rst has their scores.

Pendulum-v1:
  steps: 30_000
  hidden: [128, 128]
  gamma: 0.98
  final_learning_rate: 1e-4
  train_every: 8
  gradient_steps: 8
