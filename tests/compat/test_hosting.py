"""Installed libraries: which are old, and that they win over the stand-ins."""

import json

import pytest

from tf1rl import cli
from tf1rl.compat.libraries import is_of_the_era

SEES = """
import collections, importlib, inspect, numpy

def sees():
    modules = numpy, importlib.import_module("numpy"), __import__("numpy")
    return [*(hasattr(np, "float") for np in modules), hasattr(collections, "Mapping"), hasattr(inspect, "ArgSpec")]
"""
OLD, CURRENT = [True] * 5, [False] * 5


def installed(name, facts="", code=SEES, folder="libraries"):
    """The files of a distribution in a folder whose name says nothing, as ``pip install --target`` leaves them."""
    return {
        f"{folder}/{name}/__init__.py": code,
        f"{folder}/{name}-1.0.dist-info/METADATA": f"Name: {name}\nVersion: 1.0\n{facts}\n",
        f"{folder}/{name}-1.0.dist-info/RECORD": f"{name}/__init__.py,,\n",
    }


@pytest.mark.parametrize(
    ("facts", "is_old"),
    [
        ("", True),
        ("Requires-Python: >=2.7, !=3.0.*, <3.7", True),
        ("Requires-Python: >=3.5.*\nRequires-Dist: numpy (>=1.10.4)\nRequires-Dist: not valid (", True),
        ("Requires-Dist: tensorflow>=2; extra == 'two'\nClassifier: Programming Language :: Python :: 3.8", True),
        ("Requires-Python: >=3.8", False),
        ("Requires-Python: >=3.6\nClassifier: Programming Language :: Python :: 3.12", False),
        ("Requires-Dist: NumPy>=2", False),
        ("Requires-Dist: tensorflow~=2.1", False),
    ],
)
def test_a_library_is_old_unless_its_metadata_shows_otherwise(facts, is_old):
    assert is_of_the_era(f"Name: some\n{facts}\n".encode()) == is_old


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], [OLD, CURRENT, OLD]), (["--old", "new-lib", "--current=old_lib,yaml"], [CURRENT, OLD, OLD])],
)
def test_old_libraries_get_the_old_names_also_in_a_child_process(old, flags, expected):
    script = """
        import json, multiprocessing, sys
        sys.path += ["other/site-packages"]

        def report():
            import old_lib, new_lib, bare
            print(json.dumps([old_lib.sees(), new_lib.sees(), bare.sees()]), flush=True)

        if __name__ == "__main__":
            report()
            (child := multiprocessing.get_context("spawn").Process(target=report)).start()
            child.join()
    """
    files = {"script.py": script, **installed("old_lib", folder=".")}
    files |= installed("new_lib", "Requires-Python: >=3.10", folder=".")
    printed = old(files | {"other/site-packages/bare.py": SEES}, before=flags).stdout
    assert [*map(json.loads, printed.splitlines())] == [expected] * 2


@pytest.mark.parametrize("words", ["-m new_lib", "--old Pips-Name"])
def test_a_package_is_old_if_it_is_the_script_or_is_named_as_pip_names_it(old, words):
    script = "from new_lib.part import sees\nprint(sees())"
    files = {"script.py": script, **installed("new_lib", code="", folder=".")}
    files |= {"./new_lib/__main__.py": script, "./new_lib/part.py": SEES}
    files["./new_lib-1.0.dist-info/METADATA"] = "Name: pips_name\nVersion: 1.0\nRequires-Python: >=3.10\n"
    files["./new_lib-1.0.dist-info/top_level.txt"] = "new_lib\n"
    assert old(files, before=words.split()).stdout == f"{OLD}\n"


def test_an_installed_library_wins_over_a_stand_in_but_gym_stays_ours(old):
    script = """
        import importlib, sys
        sys.path.insert(0, "site-packages")
        sys.meta_path.insert(2, type("OfOldSix", (), {"find_module": lambda *_: None})())
        import baselines, gym, keras
        print(baselines.IS_REAL, importlib.import_module("zhusuan").IS_REAL, keras.IS_REAL, hasattr(gym, "IS_REAL"))
    """
    files = {"script.py": script}
    for name in ("baselines", "zhusuan", "keras", "gym"):
        files |= installed(name, code="IS_REAL = True", folder="site-packages")
    assert old(files).stdout == "True True True False\n"


def test_old_meanings_in_numpy_pillow_yaml_and_the_standard_library(old):
    script = """
        import base64, fractions, importlib, inspect, pickle, random, sys
        import numpy as np, platform, yaml
        from PIL import Image
        from tf1rl.compat.tables import unsupplied

        assert np.empty(1, dtype=np.integer).dtype == np.int64 and np.zeros(1, np.floating).dtype == np.float64
        assert np.array([1], copy=False).tolist() == [1] and np.vstack(map(np.ones, [2, 2])).shape == (2, 2)
        assert np.fromstring(b"\\x01\\x02", np.uint8).tolist() == [1, 2] and np.cast["int32"](2.5) == 2
        assert np.concatenate(map(np.ones, [1, 2])).shape == (3,) and np.stack({1: [1]}.values()).shape == (1, 1)
        assert str([np.float64(0.5), np.int32(2), np.bool_(True)]) == "[0.5, 2, True]"
        assert pickle.loads(pickle.dumps(np.zeros)) is sys.modules["numpy"].zeros
        assert pickle.loads(pickle.dumps(random.randint))(2, 2) == 2
        assert type("Table", (), {"start": np.zeros})().start(2).tolist() == [0, 0]
        assert [np.find_common_type([kind], [np.float64]) for kind in ("f4", "i4")] == [np.float32, np.float64]
        frames = type("Frames", (), {"__len__": lambda _: 2, "__getitem__": lambda _, index: {0: [1], 1: [2]}[index]})
        assert np.concatenate(frames()).tolist() == [1, 2]
        assert [np.expand_dims([[1, 2]], axis).shape for axis in (0, 3)] == [(1, 1, 2), (1, 2, 1)]
        assert np.core.numerictypes.find_common_type(["i4", "f4"], []) == np.float64 and np.core.umath.sin(0) == 0
        assert (fractions.gcd(4, -6), fractions.gcd(1.5, 1.0)) == (-2, 0.5)
        assert inspect.getargspec(lambda a, b=1, **c: 0) == (["a", "b"], None, "c", (1,))
        assert fractions.gcd(4, 6) == 2 and base64.decodestring(b"YQ==") == b"a"
        assert random.sample({5}, 1) == [5] and random.randint(3.0, 3e0) == 3 and importlib.reload(np) is np
        random.seed(np.int64(7))
        assert random.random() == random.Random(7).random()
        assert yaml.load("a: !!python/tuple [1]") == {"a": (1,)}
        assert Image.new("L", (4, 4)).resize((2, 2), Image.ANTIALIAS).size == (2, 2)
        Image.MAX_IMAGE_PIXELS = 5
        np.bool = bool
        assert sys.modules["PIL.Image"].MAX_IMAGE_PIXELS == 5 and sys.modules["numpy"].bool is not bool

        def settings():
            own = 1
            locals().update(inherited=2)
            return locals()

        assert settings() == {"own": 1, "inherited": 2}

        class Derived(unsupplied("some.Name", "another")):
            pass

        assert not hasattr(Derived, "anything")
        Derived()
    """
    said = old(script, status=1).stderr
    assert said.endswith("NotImplementedError: some.Name is not supplied by tf1rl.compat. In its place, use another.\n")


@pytest.mark.long
def test_a_scripts_opening_lines_set_up_plots_printing_and_flags(old):
    script = """
        import matplotlib
        matplotlib.use("Agg")
        import matplotlib.pyplot as plt, numpy as np, tensorflow as tf
        from matplotlib import cm, colors
        from matplotlib.patches import Circle

        plt.style.use(["seaborn-darkgrid", {"lines.linewidth": 5}])
        assert matplotlib.rcParams["axes.grid"] and plt.rcParams["lines.linewidth"] == 5
        plt.locator_params(axis="x", nticks=3)
        assert plt.hist([0, 4], bins=1, normed=True)[0] == 0.25 and cm.get_cmap("jet", 3).N == 3
        assert isinstance(plt.cm.jet, colors.Colormap) and plt.Circle is Circle
        plt.savefig("plot.png")
        np.set_printoptions(threshold=np.nan, precision=2)
        assert "..." not in str(np.zeros(2000)) and str([np.float64(0.5)]) == "[0.5]"
        tf.app.flags.DEFINE_string("log_dir", "logs", "")
        tf.app.run(lambda _: print(tf.app.flags.FLAGS.log_dir))
    """
    assert old(script, "--log_dir=own").stdout == "own\n"


@pytest.mark.long
def test_tensorflow_probability_has_the_names_that_it_dropped(old):
    old("""
        import numpy as np, scipy.stats, tensorflow as tf, tensorflow_probability as tfp
        from tensorflow_probability.python.distributions import Normal

        noise = tfp.distributions.MultivariateNormalDiag(tf.zeros(2), tf.ones(2))
        affine = tfp.bijectors.Affine(shift=[1.0, 2.0], scale_diag=[3.0, 4.0])
        found = tfp.distributions.ConditionalTransformedDistribution(noise, affine).log_prob([0.0, 0.0])
        assert np.allclose(tf.Session().run(found), scipy.stats.norm([1, 2], [3, 4]).logpdf(0).sum())
        assert tfp.distributions.Normal is Normal
    """)


def test_scikit_learns_modules_import_by_their_old_names(old):
    script = """
        from sklearn.manifold.t_sne import TSNE
        from sklearn.cross_validation import KFold
        from sklearn.externals import joblib
        print(TSNE, KFold, joblib.dump.__name__)
        import sklearn.manifold.nonesuch
    """
    files = {"script.py": script, "sklearn/manifold/_t_sne.py": "TSNE = 1", "sklearn/model_selection.py": "KFold = 2"}
    done = old(files | {"sklearn/__init__.py": "", "sklearn/externals/__init__.py": ""}, status=1)
    assert done.stdout == "1 2 dump\n" and "No module named 'sklearn.manifold.nonesuch'" in done.stderr


def test_a_module_that_python_has_dropped_names_its_package(old):
    script = "import sys\nsys.modules['imp'] = None\nimport imp"
    assert "pip install zombie-imp" in old(script, status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--olt x s.py", "Did you mean --old?"),
        ("--old", "Name the script"),
        ("--old helper --current helper code/s.py", "both old"),
        ("--old yaml,gymnasim code/s.py", "no package gymnasim to treat as old or current. Did you mean gymnasium?"),
    ],
)
def test_mistakes(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "code").mkdir()
    for name in ("s.py", "helper.py"):
        (tmp_path / "code" / name).touch()
    assert cli.main(["run", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_an_array_compares_with_an_empty_list_in_a_script_and_in_its_modules(old, tmp_path):
    script = """
        import os, pickle, sys
        import numpy as np
        from helper import differs

        values = np.float64(1), np.ones(0), np.ones((2, 1)), np.ones(3), np.ones((2, 2))
        assert not any(value == [] for value in values)
        assert [differs(value) for value in values] == [False, False, False, True, True]  # as in NumPy 1.18
        assert [value == [] for value in ([], [1], (), None)] == [True, False, False, False]
        assert [differs(value) for value in ([], [1])] == [False, True]

        class Own:
            pass

        assert type(pickle.loads(pickle.dumps(Own()))) is Own and (__name__, __spec__) == ("__main__", None)
        print(*sys.argv, os.path.basename(sys.path[0]), os.path.isabs(__file__))
    """
    files = {"code/script.py": script, "code/helper.py": "def differs(states): return states != []"}
    assert old(files, "-c").stdout == "code/script.py -c code True\n"
    assert not list(tmp_path.rglob("helper*.pyc"))  # plain Python would load it
