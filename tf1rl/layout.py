"""The name of every file in a run folder. They are part of its format, so none can change without a migration."""

import uuid

CONFIG_FILE = "config.yml"
LOCK_FILE, LEASE_FILE = ".lock", ".lease"  # the second only where the file system has no locks

GRAPH_FILE, SIGNATURE_FILE = "policy.pb", "policy.json"

MODEL_FOLDER, BEST_FOLDER = "model", "best"
# Within those two:
CHECKPOINT_LIST = "checkpoint"
STAGED_FOLDER, COMMITTED_FOLDER = ".staged", ".committed"
REPLAY_FOLDER = "replay"
STATE_SUFFIX, SCORE_SUFFIX = "state.npz", "score.json"  # beside a checkpoint's .index and .data

PROGRESS_FILE, MONITOR_FILE = "progress.csv", "0.monitor.csv"
CURVE_FILE, KEYPOINTS_FILE = "curve.png", "keypoints.png"
INCOMING_FOLDER = "incoming"  # with the suffix of a partial file, while a Ray worker sends the folder's changes
# A run, a checkpoint or a log that is moved aside becomes <name>.<label>-<number>.
OLD_LABEL, DAMAGED_LABEL, EDITED_LABEL = "old", "damaged", "edited"

REPLAY_CHUNK_PATTERN = "*-*-*-*.npz*"
EVENTS_PATTERN = "events.out.tfevents.*.tf1rl"


def checkpoint_name(steps: int) -> str:
    return f"model-{steps}"


def new_replay_chunk_name(table: str, start: int, end: int) -> str:
    """A run that goes on from an earlier checkpoint may write other rows under the same numbers, hence the token."""
    return f"{table}-{start}-{end}-{_token()}.npz"


def new_events_suffix() -> str:
    """TensorFlow begins the name with the second in which it opens the file, and two writers may share that."""
    return f".{_token()}.tf1rl"


def _token() -> str:
    return uuid.uuid4().hex[:8]
