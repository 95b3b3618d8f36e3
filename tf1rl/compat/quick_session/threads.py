"""Which calls skip TensorFlow's two thread pools. Handing a small op to another thread costs more than running it."""

import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.client import _pywrap_tf_session

from tf1rl.ops.subgraphs import Fetch, upstream

# Work is the variables' elements times the batch size.
_MOST_WEIGHTS_FOR_CALLERS_THREAD, _MOST_WORK_FOR_ONE_THREAD = 10_000_000, 40_000_000
# Any other op with a state, such as a queue, a StagingArea or a py_func, may wait for one that needs a second thread.
_NEVER_WAITS = re.compile(
    r"Var.*|Is.*Initialized|Assign.*|Read.*|Resource.*|.*TemporaryVariable|Random.*|.*Normal|Multinomial"
    r"|TensorArray.*|Stack.*|Assert|Print.*"
)
_NO_LIMIT = 1_000_000  # TensorFlow's own starting value


class ThreadNeeds:
    """Of one set of fetches. A number of threads for arithmetic that the script has asked for stays as it is."""

    def __init__(self, fetches: Sequence[Fetch], config: tf.ConfigProto) -> None:
        ops = upstream(fetches)
        shapes = [tf.TensorShape(op.get_attr("shape")) for op in ops if op.type in ("VariableV2", "VarHandleOp")]
        self._weights = sum(shape.num_elements() or 0 for shape in shapes)
        may_wait = any(op.op_def.is_stateful and not _NEVER_WAITS.fullmatch(op.type) for op in ops)
        # A convolution's two gradients are large, and can run side by side.
        is_large = self._weights > _MOST_WEIGHTS_FOR_CALLERS_THREAD or any("BackpropFilter" in op.type for op in ops)
        self.suits_callers_thread = not (may_wait or is_large)
        self._may_limit = (
            self.suits_callers_thread
            and not config.intra_op_parallelism_threads
            and not any("Conv" in op.type for op in ops)
        )

    def limited(self, call: Callable[..., Any], fed_shapes: Sequence[Sequence[int]]) -> Callable[..., Any]:
        """``call``, with each op's arithmetic on one thread if feeds of these shapes make little of it."""
        rows = max((shape[0] for shape in fed_shapes if shape), default=1)
        if not self._may_limit or rows * self._weights > _MOST_WORK_FOR_ONE_THREAD or not (limit := _thread_limiter()):
            return call

        def on_one_thread(*arguments: Any, **keywords: Any) -> Any:
            limit(1)
            try:
                return call(*arguments, **keywords)
            finally:
                limit(_NO_LIMIT)

        return on_one_thread


@functools.cache
def _thread_limiter() -> Callable[[int], None] | None:
    """``SetPerThreadMaxParallelism`` of TensorFlow's ``work_sharder.h``, which Python has no name for.

    A session's own number would not do: it is fixed when the session is made, which is often before its graph is.
    """
    library = ctypes.PyDLL(_pywrap_tf_session.__file__)
    return getattr(library, "_ZN10tensorflow26SetPerThreadMaxParallelismEi", None)  # Windows does not export it
