"""``baselines.deepq.learn``, and saving and loading what it returns."""

import contextlib
import io
import math
import pickle
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tf1rl
from tf1rl.compat.baselines import atari, helpers, logger, q_graph, replay, tf_util
from tf1rl.compat.graph_mode import tf
from tf1rl.system.files import absolute, write_whole


class ActWrapper:
    initial_state = None

    def __init__(self, act: Callable[..., Any], trunk_activation: Any = None, sess: Any = None) -> None:
        self._act, self._activation, self._session = act, trunk_activation, sess

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with _in_graph_of(self._session):
            return self._act(*arguments, **keywords)

    def step(self, observation: Any, S: Any = None, M: Any = None, **keywords: Any) -> tuple[Any, None, None, None]:
        return self([observation], **keywords), None, None, None

    def save(self, path: Any) -> None:
        with _in_graph_of(self._session):
            tf_util.save_variables(path)

    def save_act(self, path: Any = None) -> None:
        """The variables in the old layout, and the activation's name. Unlike baselines, it pickles no code."""
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            self.save(Path(folder, "model"))
            archive.write(Path(folder, "model"), "model")
        content = pickle.dumps((packed.getvalue(), {"activation": getattr(self._activation, "__name__", None)}))
        write_whole(absolute(path or Path(logger.get_dir(), "model.pkl")), content)


@contextlib.contextmanager
def _in_graph_of(sess: Any) -> Iterator[None]:
    """Make this session the default one, unless the default one runs the same graph."""
    if sess is None or getattr(tf.get_default_session(), "graph", None) is sess.graph:
        yield
    else:
        with sess.graph.as_default(), sess.as_default():
            yield


@contextlib.contextmanager
def _in_unused_graph() -> Iterator[None]:
    """A second model gets a graph of its own, so that the first stays whole and both have the usual variable names."""
    scope = "/".join(filter(None, [tf.get_variable_scope().name, "deepq/eps"]))
    graph = tf.Graph() if tf.global_variables(scope) else tf.get_default_graph()
    with _in_graph_of(None if tf_util.get_session().graph is graph else tf_util.make_session(graph=graph)):
        yield


def load_act(path: Any) -> ActWrapper:
    """The network is rebuilt from the file's weights, and none of its pickled code runs."""
    policy = tf1rl.load(path)
    epsilon = next((float(value) for name, value in policy.variables.items() if name.endswith("/eps")), 0.0)

    def act(ob: Any, stochastic: bool = True, update_eps: float = -1) -> np.ndarray:
        nonlocal epsilon
        epsilon = update_eps if update_eps >= 0 else epsilon
        q_values = policy.outputs(ob)["q_values"]
        explores = stochastic & (np.random.random(len(q_values)) < epsilon)
        return np.where(explores, np.random.randint(q_values.shape[1], size=len(q_values)), q_values.argmax(axis=1))

    return ActWrapper(act)


def wrap_atari_dqn(env: Any) -> Any:
    return atari.wrap_deepmind(env, frame_stack=True)


@_in_unused_graph()
def learn(
    env: Any,
    network: Any,
    seed: int | None = None,
    lr: float = 5e-4,
    total_timesteps: int = 100_000,
    buffer_size: int = 50_000,
    exploration_fraction: float = 0.1,
    exploration_final_eps: float = 0.02,
    train_freq: int = 1,
    batch_size: int = 32,
    print_freq: int | None = 100,
    checkpoint_freq: int | None = 10_000,
    checkpoint_path: Any = None,
    learning_starts: int = 1000,
    gamma: float = 1.0,
    target_network_update_freq: int = 500,
    prioritized_replay: bool = False,
    prioritized_replay_alpha: float = 0.6,
    prioritized_replay_beta0: float = 0.4,
    prioritized_replay_beta_iters: int | None = None,
    prioritized_replay_eps: float = 1e-6,
    param_noise: bool = False,
    callback: Callable[[dict[str, Any], dict[str, Any]], Any] | None = None,
    load_path: Any = None,
    **network_kwargs: Any,
) -> ActWrapper:
    """Train, and return the best snapshot. A callback reads this function's variables, so they keep their old names."""
    sess = tf_util.get_session()
    helpers.set_global_seeds(seed)
    act, train, update_target, debug = q_graph.build_train(
        lambda name: q_graph.ObservationInput(env.observation_space, name),
        q_graph.build_q_func(network, **network_kwargs),
        env.action_space.n,
        tf.train.AdamOptimizer(lr),
        grad_norm_clipping=10,
        gamma=gamma,
        param_noise=param_noise,
    )
    act = ActWrapper(act, network_kwargs.get("activation", tf.tanh) if network == "mlp" else None, sess)
    replay_buffer: Any = replay.ReplayBuffer(buffer_size)
    if prioritized_replay:
        replay_buffer = replay.PrioritizedReplayBuffer(buffer_size, prioritized_replay_alpha)
    beta_schedule = helpers.LinearSchedule(
        prioritized_replay_beta_iters or total_timesteps, 1, prioritized_replay_beta0
    )
    exploration = helpers.LinearSchedule(int(exploration_fraction * total_timesteps), exploration_final_eps)
    tf_util.initialize()
    update_target()
    if load_path is not None:
        tf_util.load_variables(load_path)
        logger.log(f"Loaded model from {load_path}")

    def update(step: int) -> None:
        if not prioritized_replay:
            train(*replay_buffer.sample(batch_size), np.ones(batch_size))
            return
        *columns, slots = replay_buffer.sample(batch_size, beta_schedule.value(step))
        replay_buffer.update_priorities(slots, np.abs(train(*columns)) + prioritized_replay_eps)

    episode_rewards, obs, saved_mean_reward = [0.0], env.reset(), None
    with tempfile.TemporaryDirectory() as folder:
        model_file = Path(checkpoint_path or folder, "model")
        for t in range(int(total_timesteps)):
            if callback is not None and callback(locals(), globals()):
                break
            action = act(np.asarray(obs)[None], update_eps=exploration.value(t))[0]
            new_obs, rew, done, _ = env.step(action)
            replay_buffer.add(obs, action, rew, new_obs, float(done))
            episode_rewards[-1] += rew
            obs = env.reset() if done else new_obs
            episode_rewards += [0.0] * bool(done)
            if t > learning_starts and t % train_freq == 0:
                update(t)
            if t > learning_starts and t % target_network_update_freq == 0:
                update_target()

            num_episodes, recent = len(episode_rewards), episode_rewards[-101:-1]
            mean_100ep_reward = round(float(sum(recent)) / len(recent), 1) if recent else math.nan
            if done and print_freq is not None and num_episodes % print_freq == 0:
                logger.logkvs({"steps": t, "episodes": num_episodes, "mean 100 episode reward": mean_100ep_reward})
                logger.logkv("% time spent exploring", int(100 * exploration.value(t)))
                logger.dumpkvs()
            is_due = checkpoint_freq and t > learning_starts and num_episodes > 100 and t % checkpoint_freq == 0
            if is_due and (saved_mean_reward is None or mean_100ep_reward > saved_mean_reward):
                tf_util.save_variables(model_file)
                saved_mean_reward = mean_100ep_reward
        if saved_mean_reward is not None:
            tf_util.load_variables(model_file)
            if print_freq is not None:
                logger.log(f"Restored model with mean reward: {saved_mean_reward}")
    return act
