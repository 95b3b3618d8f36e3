"""The names that TensorFlow gave the variables of recurrent cells before 1.2."""

import re
from collections.abc import Collection

# In order, from the names of 0.12 to those of 1.0, and from there to those of 1.2.
_RENAMINGS = {
    r"(?<![^/])RNN(?=/)": "rnn",
    r"(?<![^/])BiRNN[/_]FW(?=/)": "bidirectional_rnn/fw",
    r"(?<![^/])BiRNN[/_]BW(?=/)": "bidirectional_rnn/bw",
    r"MultiRNNCell/Cell(\d+)": r"multi_rnn_cell/cell_\1",
    r"BasicLSTMCell/Linear": "basic_lstm_cell",
    r"BasicRNNCell/Linear": "basic_rnn_cell",
    r"GRUCell/Gates/Linear": "gru_cell/gates",
    r"GRUCell/Candidate/Linear": "gru_cell/candidate",
    r"LSTMCell/W_P_0": "lstm_cell/projection/kernel",
    r"LSTMCell/W_([FIO])_diag": lambda match: f"lstm_cell/w_{match[1].lower()}_diag",
    r"LSTMCell(?=/)": "lstm_cell",
    r"(_cell(/gates|/candidate|/projection)?)/(weights|Matrix|W_0)(?![^/])": r"\1/kernel",
    r"(_cell(/gates|/candidate|/projection)?)/(biases|Bias|B)(?![^/])": r"\1/bias",
}


def renamed_cells(saved: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """Today's name for each saved one that is wanted only under that."""
    renamings = {}
    for old in saved:
        if old not in wanted and "cell" in old.lower():
            new = old
            for pattern, replacement in _RENAMINGS.items():
                new = re.sub(pattern, replacement, new)  # type: ignore[call-overload]
            if new in wanted and new not in saved:
                renamings[old] = new
    return renamings
