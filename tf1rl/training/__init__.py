"""The two training loops, and what surrounds them: settings, evaluation, logs and the run folder."""
