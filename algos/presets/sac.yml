# Tuned settings by environment id. docs/results.rst has their scores.

Pendulum-v1:
  steps: 20_000
  hidden: [64, 64]
  gamma: 0.98
  learning_rate: 2e-3
  final_learning_rate: 2e-4
  train_every: 8
  gradient_steps: 8
