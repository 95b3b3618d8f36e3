Pendulum-v1:
  steps: 30_000
  hidden: [128, 128]
  gamma: 0.98
  final_learning_rate: 1e-4
