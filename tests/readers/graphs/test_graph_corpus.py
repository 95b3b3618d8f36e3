"""The corpus's graphs play as they did under TensorFlow 1.15, with no hint."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from graph_helpers import assert_close, open_graph, play

from tf1rl.readers.contents import Hints

AGENTS = Path(os.environ.get("TF1RL_CORPUS", "no corpus"), "agents").resolve()
FAMILIES = "saver-*", "rlpack*", "spinup-*", "frozen-*"
CASES = sorted(case for family in FAMILIES for case in AGENTS.glob(family) if "nometa" not in case.name)


def expected_outputs(case, facts):
    arrays = dict(np.load(case / "expected.npz"))
    if "checkpoint" not in facts:
        return arrays
    # rlpack's cases have names of their own, and also hold critics and target networks.
    names = {"obs": "obs", "logits": "logits", "probs": "probs", "mean": "mean", "value": "values"}
    names |= {"q": "q_values"} if "dqn" in case.name else {}
    expected = {new: arrays[old] for old, new in names.items() if old in arrays}
    scores = [expected[name] for name in ("q_values", "logits", "probs") if name in expected]
    return expected | {"actions": scores[0].argmax(axis=1) if scores else expected["mean"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_corpus_case_gives_its_recorded_outputs(case):
    facts = json.loads((case / "case.json").read_text())
    expected = expected_outputs(case, facts)
    observations = expected.pop("obs")
    contents = open_graph(case / (facts.get("model") or facts["checkpoint"]))
    for hints in dict.fromkeys([Hints(), Hints(**facts.get("load_hints", {}))]):
        policy = contents.find_policy(hints)
        assert policy.observation_space.shape == observations.shape[1:]
        results = play(policy, observations)
        for name in expected.keys() - {"log_std"}:
            assert_close(results[name], expected[name])
