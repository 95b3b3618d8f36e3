"""The columns of a run's logs, for writers and for readers that load no TensorFlow."""

STEPS_KEY, EPISODES_KEY, RETURN_KEY = "time/total_timesteps", "time/episodes", "rollout/ep_rew_mean"
EVAL_RETURN_KEY, EVAL_LENGTH_KEY = "eval/mean_reward", "eval/mean_ep_length"
RECENT_EPISODES = 100
"""How many episodes ``RETURN_KEY`` averages."""
