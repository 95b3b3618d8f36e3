"""Trust region policy optimisation (Schulman et al., arXiv 1502.05477), with the details of baselines' ``trpo_mpi``."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from algos.actor_critic import ActorCritic
from tf1rl import Network, ops, setting

KL_SLACK, HALVINGS = 1.5, 10


class TRPO(ActorCritic):
    """Trust region policy optimisation, for Discrete, MultiDiscrete, MultiBinary and Box actions."""

    @dataclass
    class Settings(ActorCritic.Settings):
        max_kl: float = setting(0.01, "mean KL divergence at which the policy's step aims", above=0)
        cg_steps: int = setting(10, "iterations of conjugate gradients", least=1, most=1000)
        cg_damping: float = setting(0.1, "added to the diagonal of the Fisher matrix", least=0)
        fisher_every: int = setting(5, "that matrix is estimated on one sample in this many", least=1)
        # The passes, with their batch and their rate, are the value network's.
        rollout_steps: int = 1024
        epochs: int = 5
        gae_lambda: float = 0.98
        share_network: bool | None = False

    settings: Settings
    presets = Path(__file__).parent / "presets" / "trpo.yml"
    _value_trains_shared_layers = False  # or its passes would move the policy out of the trust region
    _rollout_log_names = ("policy_objective", "kl_divergence_loss", "step_share")

    def _build_algorithm(self) -> None:
        batch, settings = self.batch, self.settings
        old_model = Network("old_model", self._policy_and_value)
        policy, old_policy = (model(batch.observation, training=False)[0] for model in (self.model, old_model))
        self.__keep_old_policy = self._call([ops.hard_update(old_model, self.model)])

        ratio = tf.exp(policy.log_prob(batch.action) - batch.old_log_prob)
        gain = tf.reduce_mean(ratio * self._advantage()) + settings.entropy_coef * tf.reduce_mean(policy.entropy())
        gain -= self.model.l2_loss
        kl = tf.reduce_mean(old_policy.kl(policy))
        self.__measure = self._batch_call([gain, kl])

        variables = self.model.trainable_variables
        weights = [v for v, slope in zip(variables, tf.gradients(kl, variables), strict=True) if slope is not None]
        sizes = [weight.shape.num_elements() for weight in weights]
        vector = tf.placeholder(tf.float32, [sum(sizes)], "vector")
        self.__gain_and_gradient = self._batch_call([gain, flat_gradient(gain, weights)])
        # The Fisher matrix is the Hessian of the KL divergence, and its product with a vector needs no matrix.
        product = flat_gradient(tf.reduce_sum(flat_gradient(kl, weights) * vector), weights)
        self.__fisher_times = self._batch_call([product + settings.cg_damping * vector], vector)

        old_weights = [old_model.trainable_variables[variables.index(weight)] for weight in weights]
        moves = zip(weights, old_weights, tf.split(vector, sizes), strict=True)
        move = tf.group([weight.assign(old + tf.reshape(part, old.shape)) for weight, old, part in moves])
        self.__move_from_old = self._batch_call([move], vector)

        _, value, _ = self.model(batch.observation, training=True)
        value_loss = tf.reduce_mean(ops.value_loss(value, batch.value_target))
        self._set_update(self._minimize(value_loss, self.model), {"value_loss": value_loss})

    def _before_passes(self, rollout: Sequence[np.ndarray]) -> dict[str, float]:
        """Take the natural gradient's step, halved until it gains and stays within the trust region."""
        settings = self.settings
        self.__keep_old_policy()
        old_gain, gradient = self.__gain_and_gradient(rollout)
        sample = [np.ascontiguousarray(column[:: settings.fisher_every]) for column in rollout]

        def fisher_times(vector: np.ndarray) -> np.ndarray:
            return self.__fisher_times(sample, vector)[0]

        direction = conjugate_gradients(fisher_times, gradient, settings.cg_steps)
        predicted_kl = 0.5 * float(direction @ fisher_times(direction))
        for share in (0.5**halving for halving in range(HALVINGS if predicted_kl > 0 else 0)):
            self.__move_from_old(rollout, direction * (share * math.sqrt(settings.max_kl / predicted_kl)))
            gain, kl = self.__measure(rollout)
            if old_gain <= gain < math.inf and kl <= KL_SLACK * settings.max_kl:
                return {"policy_objective": float(gain), "kl_divergence_loss": float(kl), "step_share": share}
        self.__move_from_old(rollout, np.zeros_like(gradient))
        return {"policy_objective": float(old_gain), "kl_divergence_loss": 0.0, "step_share": 0.0}


def flat_gradient(scalar: tf.Tensor, weights: Sequence[tf.Variable]) -> tf.Tensor:
    gradients = tf.gradients(scalar, weights, unconnected_gradients="zero")
    return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], axis=0)


def conjugate_gradients(times: Callable[[np.ndarray], np.ndarray], target: np.ndarray, steps: int) -> np.ndarray:
    """An ``x`` with ``times(x)`` near ``target``, for a positive definite linear map."""
    solution, residual, direction = np.zeros_like(target), target, target
    for _ in range(steps):
        error = residual @ residual
        if error < 1e-10 or not (curvature := direction @ (image := times(direction))) > 0:
            break
        solution = solution + error / curvature * direction
        residual = residual - error / curvature * image
        direction = residual + (residual @ residual) / error * direction
    return solution
