"""The inputs of an agent's graph, and what its hooks declare about it."""

import functools
from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.envs.preprocessing import Preprocessor
from tf1rl.envs.spaces import ActionCodec, ObservationCodec, summary
from tf1rl.envs.wrappers.masks import MASK, OBSERVATION, is_beside_observation
from tf1rl.errors import Error
from tf1rl.nn.encoders import Observation
from tf1rl.ops.calls import Call
from tf1rl.ops.subgraphs import Fetch, extract, stateful_random_ops, upstream
from tf1rl.run_folder.acting_graph import ActingGraph
from tf1rl.system.settings import option_value
from tf1rl.training.action_mask import ActionMask
from tf1rl.training.settings import AgentSettings
from tf1rl.training.train_step import TrainStep
from tf1rl.training.update_path import Kernels, Minibatches


class GraphPlan:
    """The hooks fill it in. Once ``freeze`` has the session, it no longer changes."""

    acting: ActingGraph
    train_step: TrainStep

    def __init__(
        self,
        algorithm: str,
        settings: AgentSettings,
        codecs: tuple[ObservationCodec, ActionCodec],
        global_step: tf.Variable,
        scale_bytes: bool,
    ) -> None:
        self.algorithm, self.global_step = algorithm, global_step
        is_bfloat16 = option_value(settings, "precision") == "bfloat16"
        self._kernels = Kernels(settings.xla, bool(option_value(settings, "onednn")), is_bfloat16, settings.threads)
        self.observation_codec, self.action_codec = codecs
        standardise, clip = settings.normalize_observations, settings.observation_clip
        is_masked = option_value(settings, "action_mask")
        seen = OBSERVATION if is_masked and is_beside_observation(self.observation_codec.space) else None
        self.preprocessor = Preprocessor(self.observation_codec, standardise, clip, scale_bytes, seen)
        self.stored_observation = self.preprocessor.placeholder("observation")
        self.observation = self.preprocessor(self.stored_observation)
        self.progress = tf.placeholder(tf.float32, [], "progress")
        self.state_input: tf.Tensor | None = None
        self._declared: set[str] = set()
        self._sess: tf.Session | None = None
        self.mask: ActionMask | None = None
        if is_masked:
            self.set_action_mask(MASK)

    def declare(self, hook: str) -> None:
        if self._sess is not None:
            raise Error(f"{self.algorithm} calls self.{hook}(...) too late. Call it while the graph is built.")
        self._declared.add(hook)

    def require_declared(self, *hooks: str) -> None:
        for hook in hooks:
            if hook not in self._declared:
                raise Error(f"{self.algorithm} must call self.{hook}(...) while it builds its graph.")

    def set_action_mask(self, key: str) -> None:
        self.declare("_set_action_mask")
        if "_set_policy" in self._declared:
            raise Error(f"{self.algorithm} calls self._set_action_mask(...) too late. Call it before _set_policy.")
        self.mask = ActionMask(key, self.observation_codec, self.action_codec)

    def legal_actions(self, observation: Observation) -> tf.Tensor | None:
        if self.mask is None:
            return None
        if (stored := self.preprocessor.stored_for(observation)) is None:
            raise Error("_legal_actions takes self.observation or an observation of self.batch, just as it is.")
        return self.mask.legal(stored)

    def random_actions(self, observations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.mask.random(observations, rng) if self.mask else self.action_codec.random(len(observations), rng)

    def keep_state(self, size: int) -> tf.Tensor:
        self.declare("_keep_state")
        self.state_input = tf.placeholder(tf.float32, [None, size], "state")
        return self.state_input

    def set_policy(
        self, action: tf.Tensor, sample: tf.Tensor, next_state: tf.Tensor | None, outputs: Mapping[str, tf.Tensor]
    ) -> None:
        self.declare("_set_policy")
        if self.mask is not None and not self.mask.is_used:
            raise Error(f"{self.algorithm} cannot obey an action mask, as its policy does not ask self._legal_actions.")
        if (next_state is None) != (self.state_input is None):
            raise Error(
                "A recurrent policy calls _keep_state, and gives _set_policy its next_state. Do both or neither."
            )
        codec = self.action_codec
        action, sample = (tf.cast(tensor, codec.dtype) for tensor in (action, sample))
        for tensor in (action, sample):
            if not tensor.shape.is_compatible_with(wanted := [None, *codec.shape]):
                raise Error(f"Actions of {summary(codec.space)} need the shape {wanted}, but have {tensor.shape}.")
        outputs = {name: tf.convert_to_tensor(tensor) for name, tensor in outputs.items()}
        codecs, states = (self.observation_codec, codec), (self.state_input, next_state)
        self.acting = ActingGraph(self.stored_observation, action, sample, outputs, *codecs, *states)

    def set_update(
        self, train_op: Fetch, logs: Mapping[str, tf.Tensor], errors: tf.Tensor | None, minibatches: Minibatches
    ) -> None:
        self.declare("_set_update")
        train_op = tf.group(train_op)
        if not logs:
            raise Error("_set_update needs at least one value to log, such as the loss, in order to notice a NaN.")
        if self.global_step.op in upstream([train_op]):
            raise Error("An agent sets global_step only when it saves. Use self.progress, or a counter of your own.")
        self.train_step = TrainStep(train_op, logs, errors, minibatches, self.progress, self._kernels)

    def freeze(self, sess: tf.Session) -> None:
        self._sess = sess
        self.train_step.connect(sess)

    def probe(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """The network's repeatable outputs. A checkpoint keeps them, so that a change to the network's code shows."""
        names, call = self._probe
        if call is None:
            return {}
        inputs = (observations, self.acting.zero_state(len(observations)))[: len(self.acting.inputs)]
        return dict(zip(names, map(np.asarray, call(np.random.default_rng(0), *inputs)), strict=True))

    @functools.cached_property
    def _probe(self) -> tuple[list[str], Call | None]:
        outputs = {name: tensor for name, tensor in self.acting.outputs.items() if tensor.dtype.is_floating}
        if self._sess is None or not outputs or stateful_random_ops(extract(list(outputs.values()))):
            return [], None
        return list(outputs), Call(self._sess, list(outputs.values()), self.acting.inputs)
