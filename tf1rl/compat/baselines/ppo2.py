"""``baselines.ppo2.ppo2``, on tf1rl's losses and advantages."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf1rl import nn, ops
from tf1rl.compat.baselines import distributions, helpers, logger, models, names, tf_util
from tf1rl.compat.graph_mode import tf
from tf1rl.training import returns


class Model:
    """What ``learn`` returns, with baselines' variable names."""

    initial_state = None
    loss_names = ("policy_loss", "value_loss", "policy_entropy", "approxkl", "clipfrac")

    def __init__(
        self, env: Any, network: Any, value_network: Any, ent_coef: float, vf_coef: float, max_grad_norm: float | None
    ) -> None:
        self.sess, kind = tf_util.get_session(), distributions.make_pdtype(env.action_space)
        with tf.variable_scope("ppo2_model", reuse=tf.AUTO_REUSE):
            observation, encoded = models.observation_input(env.observation_space)
            with tf.variable_scope("pi"):
                features = value_features = nn.flatten(network(encoded))
            if value_network not in (None, "shared"):
                with tf.variable_scope("vf"):
                    value_features = nn.flatten((network if value_network == "copy" else value_network)(encoded))
            policy, _ = kind.pdfromlatent(features, init_scale=0.01)
            value = models.fc(value_features, "vf", 1)[:, 0]
        sample = policy.sample()
        self._step = tf_util.function([observation], [sample, value, policy.neglogp(sample)])
        self._value = tf_util.function([observation], value)

        rate, clip = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
        action, (target, old_value, old_neglogp) = (
            kind.sample_placeholder([None]),
            (tf.placeholder(tf.float32, [None]) for _ in range(3)),
        )
        mean, variance = tf.nn.moments(target - old_value, [0])
        advantage = (target - old_value - mean) / (tf.sqrt(variance) + 1e-8)
        log_ratio = old_neglogp + (log_prob := policy.logp(action))
        terms = [
            ops.clipped_surrogate(log_prob, -old_neglogp, advantage, clip),
            0.5 * ops.value_loss(value, target, old_value, clip),
            policy.entropy(),
            0.5 * tf.square(log_ratio),
            tf.cast(tf.abs(tf.expm1(log_ratio)) > clip, tf.float32),
        ]
        logs = [*map(tf.reduce_mean, terms)]
        variables = tf.trainable_variables("ppo2_model")
        gradients = tf.gradients(logs[0] + vf_coef * logs[1] - ent_coef * logs[2], variables)
        gradients = gradients if max_grad_norm is None else tf.clip_by_global_norm(gradients, max_grad_norm)[0]
        with tf.control_dependencies(logs):
            step = tf.train.AdamOptimizer(rate, epsilon=1e-5).apply_gradients(zip(gradients, variables, strict=True))
        self._train = tf_util.function([rate, clip, observation, target, action, old_value, old_neglogp], logs, [step])
        tf_util.initialize()

    def step(self, observation: Any, S: Any = None, M: Any = None) -> tuple[Any, Any, None, Any]:
        actions, values, neglogps = self._step(observation)
        return actions, values, None, neglogps

    def value(self, ob: Any, S: Any = None, M: Any = None) -> Any:
        return self._value(ob)

    def save(self, save_path: Any) -> None:
        tf_util.save_variables(save_path, sess=self.sess)

    def load(self, load_path: Any) -> None:
        tf_util.load_variables(load_path, sess=self.sess)


class _Runner:
    def __init__(self, env: Any, model: Model) -> None:
        self._env, self._model, self._observations = env, model, env.reset()
        self.episodes = deque[Any](maxlen=100)

    def run(self, steps: int, gamma: float, lam: float) -> list[np.ndarray]:
        """The columns that an update takes. As in baselines, a time limit ends the return."""
        rows = []
        for _ in range(steps):
            observations = np.array(self._observations)
            actions, values, _, neglogps = self._model.step(observations)
            self._observations, rewards, dones, infos = self._env.step(actions)
            self.episodes.extend(info["episode"] for info in infos if "episode" in info)
            rows.append((observations, actions, values, neglogps, np.array(rewards), np.array(dones)))
        observations, actions, values, neglogps, rewards, dones = map(np.array, zip(*rows, strict=True))
        next_values = np.concatenate([values[1:], self._model.value(self._observations)[None]])
        targets = values + returns.generalized_advantages(rewards, values, next_values, dones, dones, gamma, lam)
        return [column.reshape(-1, *column.shape[2:]) for column in (observations, targets, actions, values, neglogps)]

    def means(self, prefix: str) -> dict[str, float]:
        keys = {"eprewmean": "r", "eplenmean": "l"}
        return {prefix + name: safemean([episode[key] for episode in self.episodes]) for name, key in keys.items()}


def safemean(xs: Sequence[float]) -> float:
    return float(np.mean(xs)) if len(xs) else np.nan


def constfn(val: float) -> Callable[[float], float]:
    return lambda _: val


def learn(
    *,
    network: Any,
    env: Any,
    total_timesteps: float,
    eval_env: Any = None,
    seed: int | None = None,
    nsteps: int = 2048,
    ent_coef: float = 0.0,
    lr: Any = 3e-4,
    vf_coef: float = 0.5,
    max_grad_norm: float | None = 0.5,
    gamma: float = 0.99,
    lam: float = 0.95,
    log_interval: int = 10,
    nminibatches: int = 4,
    noptepochs: int = 4,
    cliprange: Any = 0.2,
    save_interval: int = 0,
    load_path: Any = None,
    update_fn: Callable[[int], object] | None = None,
    init_fn: Callable[[], object] | None = None,
    value_network: Any = None,
    **network_kwargs: Any,
) -> Model:
    """``lr`` and ``cliprange`` are numbers, or functions of the share of the run that is left."""
    helpers.set_global_seeds(seed)
    if isinstance(network, str):
        network = models.get_network_builder(network)(**network_kwargs)
    elif network_kwargs:
        raise TypeError(names.lacking(f"ppo2.learn's {', '.join(network_kwargs)}"))
    model = Model(env, network, value_network, ent_coef, vf_coef, max_grad_norm)
    if load_path is not None:
        model.load(load_path)
    runners = {prefix: _Runner(each, model) for prefix, each in (("", env), ("eval_", eval_env)) if each is not None}
    if init_fn is not None:
        init_fn()

    size, started = env.num_envs * nsteps, time.perf_counter()
    for update in range(1, (updates := int(total_timesteps) // size) + 1):
        now = [value(1 - (update - 1) / updates) if callable(value) else value for value in (lr, cliprange)]
        columns, *_ = [runner.run(nsteps, gamma, lam) for runner in runners.values()]
        minibatches = [
            rows for _ in range(noptepochs) for rows in np.array_split(np.random.permutation(size), nminibatches)
        ]
        train = model._train  # noqa: SLF001
        losses = np.mean([train(*now, *(column[rows] for column in columns)) for rows in minibatches], axis=0)
        if update_fn is not None:
            update_fn(update)
        if update == 1 or update % log_interval == 0:
            seconds, fit = time.perf_counter() - started, helpers.explained_variance(columns[3], columns[1])
            misc = {"serial_timesteps": update * nsteps, "nupdates": update, "total_timesteps": update * size}
            misc |= {"explained_variance": fit, "time_elapsed": seconds}
            logger.logkvs({f"misc/{key}": value for key, value in misc.items()} | {"fps": int(update * size / seconds)})
            logger.logkvs({f"loss/{name}": loss for name, loss in zip(model.loss_names, losses, strict=True)})
            for prefix, runner in runners.items():
                logger.logkvs(runner.means(prefix))
            logger.dumpkvs()
        if save_interval and (update == 1 or update % save_interval == 0):
            model.save(Path(logger.get_dir(), "checkpoints", f"{update:05}"))
    return model
