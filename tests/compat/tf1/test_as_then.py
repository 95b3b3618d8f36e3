"""Programs under ``tf1rl run`` give the answers that were recorded under TensorFlow 1.15 and Keras 2.2.4."""

import json

import pytest
from helpers import ROOT
from processes import run_python

THEN = ROOT / "tests" / "fixtures" / "old" / "tensorflow"


def approximately(then):
    if isinstance(then, dict):
        return {key: approximately(value) for key, value in then.items()}
    if isinstance(then, list):
        return [approximately(value) for value in then]
    return pytest.approx(then, rel=1e-4, abs=1e-5) if isinstance(then, float) else then


@pytest.mark.parametrize(
    "probes", ["meanings", *(pytest.param(name, marks=pytest.mark.long) for name in ("contrib", "old_keras"))]
)
def test_probes(probes, tmp_path):
    then = json.loads((THEN / f"{probes}.json").read_text())
    assert "FAILS" not in then.values()
    done = run_python("-m", "tf1rl", "run", THEN / f"{probes}.py", cwd=tmp_path)
    assert json.loads(done.stdout) == approximately(then), done.stderr


@pytest.mark.long
def test_every_old_name_imports_and_those_listed_as_unsupplied_raise_with_advice(old):
    program = """
        import json, sys
        from tf1rl.compat.stand_ins import resolve
        from tf1rl.compat.tf1.names import MODULES, UNSUPPLIED

        for module, names in json.load(open(sys.argv[1])).items():
            exec(f"import {module}")
            for name in names.split():
                exec(f"from {module} import {name}", {"__name__": "__main__"})
        for module, names in UNSUPPLIED.items():
            for name in names.split():
                try:
                    exec(f"from {module} import {name} as it; it()")
                except NotImplementedError as error:
                    assert f"{module}.{name} is not supplied" in str(error) and "In its place" in str(error), error
                else:
                    sys.exit(f"{module}.{name} did not raise")
        assert not [module for module in MODULES if not dir(resolve(module))]
    """
    old(program, THEN / "names.json")


@pytest.mark.long
def test_an_agent_trains_beside_old_code_which_loads_no_tensorflow_probability_unasked(old):
    old("""
        import sys
        import keras, numpy as np, tensorflow as tf
        import tf1rl
        from algos import PPO

        keras.layers.Dense(1)
        tf.contrib.distributions.MultivariateNormalDiag([0.0]), tf.contrib.distributions.Categorical([0.0])
        assert "tensorflow_probability" not in sys.modules
        agent = PPO("CartPole-v1", seed=0).learn(20_000)
        assert tf1rl.evaluate(agent).mean_return > 100  # random actions get about 22
    """)
