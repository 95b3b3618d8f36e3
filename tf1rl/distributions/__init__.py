"""Probability distributions with ZhuSuan's interface."""

from tf1rl.distributions.actions import for_actions
from tf1rl.distributions.base import Distribution
from tf1rl.distributions.continuous import Normal
from tf1rl.distributions.discrete import Bernoulli, Categorical, MultiCategorical, OnehotCategorical

__all__ = ["Bernoulli", "Categorical", "Distribution", "MultiCategorical", "Normal", "OnehotCategorical", "for_actions"]
