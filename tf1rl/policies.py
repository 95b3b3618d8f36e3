"""Stochastic policies for users' own graphs, with the interface that Tianshou had in 2018."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl import distributions, ops
from tf1rl.distributions.base import Grouped
from tf1rl.errors import Error, InvalidValue
from tf1rl.nn.slim import patch_slim
from tf1rl.ops.scopes import full_scope, require_graph_mode, trainable_among, variables_under

__all__ = ["Normal", "OnehotCategorical", "OnehotDiscrete", "StochasticPolicy", "ppo_clip"]

Feeds = Mapping[tf.Tensor, Any]
PolicyCallable = Callable[[], Sequence[tf.Tensor | None]]


class StochasticPolicy(Grouped, ABC):
    """A distribution over actions, given observations. Subclasses supply ``_act``, ``_log_prob`` and ``_prob``."""

    action_shape: tuple[int, ...]

    def __init__(
        self,
        act_dtype: tf.DType,
        param_dtype: tf.DType,
        is_continuous: bool,
        observation_placeholder: tf.Tensor,
        group_ndims: int | tf.Tensor = 0,
        **kwargs: Any,
    ) -> None:
        require_graph_mode("A policy")
        super().__init__(param_dtype, is_continuous, group_ndims)
        self._act_dtype = act_dtype
        self._observation_placeholder = observation_placeholder
        self.managed_placeholders = {"observation": observation_placeholder}

    @property
    def act_dtype(self) -> tf.DType:
        return self._act_dtype

    def act(self, observation: Any, my_feed_dict: Feeds | None = None) -> Any:
        """One sampled action for one observation, without a batch axis, from the default session."""
        return self._act(observation, my_feed_dict or {})

    def log_prob(self, sampled_action: Any) -> tf.Tensor:
        """The log-probability of actions under ``network``."""
        return self._grouped(tf.reduce_sum, self._log_prob(sampled_action))

    def prob(self, sampled_action: Any) -> tf.Tensor:
        """The probability of actions under ``network``."""
        return self._grouped(tf.reduce_prod, self._prob(sampled_action))

    def log_prob_old(self, sampled_action: Any) -> tf.Tensor:
        """The log-probability of actions under ``net_old``, which needs a ``weight_update`` other than 1."""
        return self._grouped(tf.reduce_sum, self._log_prob_old(sampled_action))

    def sync_weights(self) -> None:
        """Copy ``network`` to ``net_old``, if there is one."""

    def update_weights(self) -> None:
        """Apply the ``weight_update`` rule to ``net_old``, if there is one."""

    @abstractmethod
    def _act(self, observation: Any, my_feed_dict: Feeds) -> Any: ...

    @abstractmethod
    def _log_prob(self, sampled_action: Any) -> tf.Tensor: ...

    @abstractmethod
    def _prob(self, sampled_action: Any) -> tf.Tensor: ...

    def _log_prob_old(self, sampled_action: Any) -> tf.Tensor:
        raise AttributeError("This policy has no old network. Make it with a weight_update other than 1.")


class _NetworkPolicy(StochasticPolicy):
    """A policy whose distribution comes from a user's network, with an old copy when ``weight_update`` asks."""

    def __init__(
        self,
        policy_callable: PolicyCallable,
        observation_placeholder: tf.Tensor,
        weight_update: float,
        group_ndims: int | tf.Tensor,
    ) -> None:
        require_graph_mode("A policy")
        if not weight_update >= 0:
            raise InvalidValue(f"weight_update must be at least 0, but got {weight_update}.")
        self.weight_update = math.ceil(weight_update) if weight_update > 1 else weight_update
        self.interaction_count = 0 if weight_update > 1 else -1
        self.weight_update_ops = self.sync_weights_ops = self._old = None

        patch_slim()
        scope, old_scope = full_scope("network"), full_scope("net_old")
        with tf.variable_scope("network"):
            self._current = self._distribution(policy_callable())
        self.trainable_variables = trainable_among(variables_under(tf.get_default_graph(), scope))
        self._sample = self._current.sample()
        if weight_update != 1:
            with tf.variable_scope("net_old"):
                self._old = self._distribution(policy_callable())
            self.weight_update_ops = self.sync_weights_ops = ops.hard_update(old_scope, scope)
            if 0 < weight_update < 1:
                self.weight_update_ops = ops.soft_update(old_scope, scope, tau=weight_update)
        current = self._current
        super().__init__(
            current.dtype, current.param_dtype, current.is_continuous, observation_placeholder, group_ndims
        )

    def sync_weights(self) -> None:
        if self._old is not None:
            _default_session().run(self.sync_weights_ops)

    def update_weights(self) -> None:
        if self._old is not None:
            _default_session().run(self.weight_update_ops)

    @abstractmethod
    def _distribution(self, outputs: Sequence[tf.Tensor | None]) -> Any: ...

    def _act(self, observation: Any, my_feed_dict: Feeds) -> Any:
        feeds = {self._observation_placeholder: np.asarray(observation)[None], **my_feed_dict}
        action = _default_session().run(self._sample, feeds)[0]
        if self.weight_update > 1:
            self.interaction_count += 1
            if self.interaction_count % self.weight_update == 0:
                self.update_weights()
        return action

    def _log_prob(self, sampled_action: Any) -> tf.Tensor:
        return self._current.log_prob(sampled_action)

    def _prob(self, sampled_action: Any) -> tf.Tensor:
        return self._current.prob(sampled_action)

    def _log_prob_old(self, sampled_action: Any) -> tf.Tensor:
        return super()._log_prob_old(sampled_action) if self._old is None else self._old.log_prob(sampled_action)


class OnehotCategorical(_NetworkPolicy):
    """Discrete actions, as indices. ``policy_callable()`` returns ``(logits, value_head)``."""

    def __init__(
        self,
        policy_callable: PolicyCallable,
        observation_placeholder: tf.Tensor,
        weight_update: float = 1,
        group_ndims: int | tf.Tensor = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy_callable, observation_placeholder, weight_update, group_ndims)
        self.logits, self.n_categories = self._current.logits, self._current.n_categories
        self.action_shape = ()

    def _distribution(self, outputs: Sequence[tf.Tensor | None]) -> distributions.Categorical:
        return distributions.Categorical(_batched(outputs, "(logits, value_head)")[0])


OnehotDiscrete = OnehotCategorical


class Normal(_NetworkPolicy):
    """Continuous, unclipped actions. ``policy_callable()`` returns ``(mean, logstd, value_head)``."""

    def __init__(
        self,
        policy_callable: PolicyCallable,
        observation_placeholder: tf.Tensor,
        weight_update: float = 1,
        group_ndims: int | tf.Tensor = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy_callable, observation_placeholder, weight_update, group_ndims)
        self.mean, self.logstd, self.std = self._current.mean, self._current.logstd, self._current.std
        self.action_shape = tuple(self.mean.shape.as_list()[1:])

    def _distribution(self, outputs: Sequence[tf.Tensor | None]) -> distributions.Normal:
        mean, logstd, _ = _batched(outputs, "(mean, logstd, value_head)")
        return distributions.Normal(mean, logstd=logstd)


def ppo_clip(policy: StochasticPolicy, clip_param: float) -> tf.Tensor:
    """PPO's clipped loss. It adds ``action`` and ``processed_reward`` to the policy's managed placeholders."""
    action = tf.placeholder(policy.act_dtype, [None, *policy.action_shape], name="action")
    advantage = tf.placeholder(tf.float32, [None], name="processed_reward")
    losses = ops.clipped_surrogate(policy.log_prob(action), policy.log_prob_old(action), advantage, clip_param)
    policy.managed_placeholders.update(action=action, processed_reward=advantage)
    return tf.reduce_mean(losses)


def _batched(outputs: Any, form: str) -> Sequence[tf.Tensor]:
    if not isinstance(outputs, tuple | list) or len(outputs) != len(form.split(",")):
        raise InvalidValue(f"policy_callable must return {form}, where value_head may be None.")
    if outputs[0].shape.rank != 2:
        raise InvalidValue(f"The first of {form} must have rank 2, but has the shape {outputs[0].shape}.")
    return outputs


def _default_session() -> tf.Session:
    if (sess := tf.get_default_session()) is None:
        raise Error("A policy runs in the default session. Enter one with `with sess.as_default():`.")
    return sess
