"""The parts of ``tf.contrib`` that neither TensorFlow nor tf-slim has kept."""

from tf1rl.compat.tf1.contrib.distributions import MultivariateNormalDiag

__all__ = ["MultivariateNormalDiag"]  # its first home, which pickles name
