"""The much used optimisers of ``tf.contrib.opt``, with their old slot names."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from numpy.typing import NDArray


class DecoupledWeightDecayExtension(tf.train.Optimizer):
    """Shrinks the weights by ``weight_decay`` before each step. List it before the optimiser among the bases."""

    def __init__(self, weight_decay: Any, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._weight_decay = weight_decay
        self._decayed: Sequence[tf.Variable] | None = None

    def minimize(self, loss: Any, *arguments: Any, decay_var_list: Any = None, **keywords: Any) -> tf.Operation:
        # Version 1.15 lost this list on the way to apply_gradients, and decayed every variable.
        return super().minimize(loss, *arguments, **keywords)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None, decay_var_list: Any = None
    ) -> tf.Operation:
        self._decayed = decay_var_list
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        with self._after_decay(grad, var):
            return super()._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        with self._after_decay(grad, var):
            return super()._resource_apply_dense(grad, var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> tf.Operation:
        with self._after_decay(grad.values, var, grad.indices):
            return super()._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> tf.Operation:
        with self._after_decay(grad, var, indices):
            return super()._resource_apply_sparse(grad, var, indices)

    def _after_decay(self, gradient: tf.Tensor, variable: tf.Variable, rows: tf.Tensor | None = None) -> Any:
        if self._decayed and not any(variable is one for one in self._decayed):
            return tf.control_dependencies([])
        rate = tf.cast(self._call_if_callable(self._weight_decay), variable.dtype.base_dtype)
        with tf.control_dependencies([gradient]):  # which is that of the weights before they shrink
            decay = _write(variable, rows, (1 - rate) * _read(variable, rows))
        return tf.control_dependencies([decay])


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.train.AdamOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.train.MomentumOptimizer):
    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)


def _read(variable: tf.Variable, rows: tf.Tensor | None) -> tf.Tensor:
    return tf.identity(variable) if rows is None else tf.gather(variable, rows)


def _write(variable: tf.Variable, rows: tf.Tensor | None, value: tf.Tensor) -> Any:
    return tf.assign(variable, value) if rows is None else tf.scatter_update(variable, rows, value)


class LazyAdamOptimizer(tf.train.AdamOptimizer):
    """Adam that leaves alone the rows, and their moments, that a sparse gradient does not name."""

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad, var, None)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad, var, None)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> tf.Operation:
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor | None) -> tf.Operation:
        settings = (self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t, *self._get_beta_accumulators())
        rate, beta1, beta2, epsilon, *powers = (tf.cast(one, grad.dtype) for one in settings)
        slots = self.get_slot(var, "m"), self.get_slot(var, "v")
        mean, spread = (_read(slot, indices) for slot in slots)
        mean = beta1 * mean + (1 - beta1) * grad
        spread, step = self._step(grad, mean, spread, beta1, beta2, epsilon, powers)
        moments = self._write_moments(slots, indices, (mean, spread), (beta1, beta2))
        return tf.group(*moments, _write(var, indices, _read(var, indices) - rate * step))

    def _step(
        self, grad: Any, mean: Any, spread: Any, beta1: Any, beta2: Any, epsilon: Any, powers: list[Any]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The new second moment, and the step for a learning rate of 1."""
        spread = beta2 * spread + (1 - beta2) * tf.square(grad)
        return spread, tf.sqrt(1 - powers[1]) / (1 - powers[0]) * mean / (tf.sqrt(spread) + epsilon)

    def _write_moments(self, slots: Any, rows: tf.Tensor | None, moments: Any, betas: Any) -> list[Any]:
        return [_write(slot, rows, moment) for slot, moment in zip(slots, moments, strict=True)]


class NadamOptimizer(LazyAdamOptimizer):
    def _step(
        self, grad: Any, mean: Any, spread: Any, beta1: Any, beta2: Any, epsilon: Any, powers: list[Any]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return super()._step(grad, beta1 * mean + (1 - beta1) * grad, spread, beta1, beta2, epsilon, powers)

    def _write_moments(self, slots: Any, rows: tf.Tensor | None, moments: Any, betas: Any) -> list[Any]:
        if rows is not None:  # the moments of the other rows fade too
            moments = [
                tf.tensor_scatter_nd_update(beta * slot, rows[:, None], moment)
                for slot, moment, beta in zip(slots, moments, betas, strict=True)
            ]
        return super()._write_moments(slots, None, moments, betas)


class AdaMaxOptimizer(LazyAdamOptimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: tf.Variable) -> None:
        if name != "beta2_power":  # old checkpoints have none
            super()._create_non_slot_variable(initial_value, name, colocate_with)

    def _get_beta_accumulators(self) -> list[tf.Variable]:
        return super()._get_beta_accumulators()[:1]

    def _step(
        self, grad: Any, mean: Any, spread: Any, beta1: Any, beta2: Any, epsilon: Any, powers: list[Any]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        spread = tf.maximum(beta2 * spread, tf.abs(grad))
        return spread, mean / (spread + epsilon) / (1 - powers[0])

    def _finish(self, update_ops: list[tf.Operation], name_scope: str) -> tf.Operation:
        [power] = self._get_beta_accumulators()
        with tf.control_dependencies(update_ops):
            return tf.group(power.assign(power * self._beta1_t), name=name_scope)


class ScipyOptimizerInterface:
    """Minimises a loss with ``scipy.optimize.minimize``, which gets the keywords that are not named here."""

    def __init__(
        self,
        loss: tf.Tensor,
        var_list: Iterable[tf.Variable] | None = None,
        equalities: Iterable[tf.Tensor] | None = None,
        inequalities: Iterable[tf.Tensor] | None = None,
        var_to_bounds: dict[tf.Variable, Any] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = list(tf.trainable_variables() if var_list is None else var_list)
        self._loss = self._with_gradient(loss)
        kinds = {"eq": equalities or [], "ineq": inequalities or []}
        self._constraints = [(kind, self._with_gradient(one)) for kind, its in kinds.items() for one in its]
        self._new_values = [tf.placeholder(variable.dtype.base_dtype, variable.shape) for variable in self._vars]
        self._assign = tf.group(*map(tf.assign, self._vars, self._new_values))
        self._bounds = None
        if var_to_bounds is not None:
            limits = [(one.shape.as_list(), var_to_bounds.get(one, (-np.inf, np.inf))) for one in self._vars]
            sides = (_flat(np.broadcast_to(pair[side], shape) for shape, pair in limits) for side in (0, 1))
            self._bounds = list(zip(*sides, strict=True))

    def minimize(
        self,
        session: tf.Session | None = None,
        feed_dict: dict[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[NDArray[Any]], None] | None = None,
        loss_callback: Callable[..., None] | None = None,
        **run_kwargs: Any,
    ) -> None:
        import scipy.optimize

        run = (session or tf.get_default_session()).run

        def evaluate(point: NDArray[Any], pair: Any, callback: Any = None) -> tuple[float, NDArray[Any]]:
            # A resource variable cannot be fed, and so the point is assigned.
            run(self._assign, self._feeds(point), **run_kwargs)
            (value, gradients), fetched = run([pair, list(fetches or []) if callback else []], feed_dict)
            if callback:
                callback(*fetched)
            return np.asarray(value, float).item(), _flat(gradients)

        constraints = [
            {"type": kind, "fun": lambda x, p=pair: evaluate(x, p)[0], "jac": lambda x, p=pair: evaluate(x, p)[1]}
            for kind, pair in self._constraints
        ]
        result = scipy.optimize.minimize(
            evaluate,
            _flat(run(self._vars)),
            (self._loss, loss_callback),
            jac=True,
            bounds=self._bounds,
            constraints=constraints,
            callback=step_callback,
            **{"method": "L-BFGS-B", **self.optimizer_kwargs},
        )
        run(self._assign, self._feeds(result.x), **run_kwargs)

    def _with_gradient(self, value: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        gradients = zip(self._vars, tf.gradients(value, self._vars), strict=True)
        return value, [tf.zeros_like(one) if its is None else tf.convert_to_tensor(its) for one, its in gradients]

    def _feeds(self, point: NDArray[Any]) -> dict[tf.Tensor, NDArray[Any]]:
        parts = np.split(point, np.cumsum([one.shape.num_elements() for one in self._vars])[:-1])
        return {one: part.reshape(one.shape) for one, part in zip(self._new_values, parts, strict=True)}


def _flat(arrays: Iterable[Any]) -> NDArray[np.float64]:
    return np.concatenate([np.ravel(one) for one in arrays]).astype(float)
