"""The most used names of OpenAI's baselines, as of its last TensorFlow 1 version, on tf1rl's own parts."""
