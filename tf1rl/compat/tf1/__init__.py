"""TensorFlow 1.15 and Keras 2.2, on today's TensorFlow."""
