"""What is known about the packages that old projects import: their names, their needs, and which versions to take."""

import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from tf1rl.compat.baselines import names as baselines
from tf1rl.compat.zhusuan import names as zhusuan


@dataclass(frozen=True)
class Package:
    name: str
    modules: str = ""
    """What it is imported as, where that is not its name."""
    needs: str = ""
    """The packages that it imports and that tf1rl does not bring, which ``--no-deps`` leaves out."""
    keeps_pin: bool = False
    """Whether it is pure Python, and code depends on its version."""
    version: str | None = None
    """The one to take, unless a pin that is kept excludes it."""
    url: str | None = None
    other_names: str = ""

    @property
    def module_names(self) -> list[str]:
        return self.modules.split() or [self.name.replace("-", "_")]


def _old(name: str, version: str | None, modules: str = "", needs: str = "") -> Package:
    return Package(name, modules, needs, keeps_pin=True, version=version)


_OLD = [
    Package("baselines", needs="cloudpickle opencv-python-headless tqdm", url=baselines.URL),
    Package("zhusuan", url=zhusuan.URL),
    Package(
        "multiagent",
        url="git+https://github.com/openai/multiagent-particle-envs@83ba4d1aeb00282f7c4acd6912435b3ca642c227",
        other_names="multiagent-particle-envs",
    ),
    Package(
        "ple",
        needs="pygame-ce",
        url="git+https://github.com/ntasfi/PyGame-Learning-Environment",
        other_names="pygame-learning-environment",
    ),
    Package("safety-gym", needs="xmltodict", url="git+https://github.com/openai/safety-gym"),
    _old("beautifultable", "0.7.0"),
    _old("dm-sonnet", "1.36", "sonnet", "contextlib2 semantic-version tensorflow-probability"),
    _old("dopamine-rl", "2.0.5", "dopamine", "gin-config opencv-python-headless"),
    _old("gin-config", "0.4.0", "gin"),
    _old("gpflow", "1.1.0", needs="multipledispatch"),
    _old("keras-rl", "0.4.2", "rl"),
    _old("pyglet", "1.5.27"),
    _old("stable-baselines", "2.10.2", needs="cloudpickle opencv-python-headless tqdm"),
    _old("tensorforce", "0.4.3", needs="tqdm"),
    _old("tensorlayer", "1.11.1", needs="imageio lxml progressbar2 scikit-image scikit-learn tqdm"),
    _old("tflearn", "0.5.0"),
    _old("trfl", None, needs="dm-tree tensorflow-probability"),
    # Later versions dropped load() and dump(), and the old ones have a compiled part.
    Package("ruamel.yaml", "ruamel", version="0.17.40"),
    # Each of its versions works with one TensorFlow.
    Package("tensorflow-probability", needs="cloudpickle decorator dm-tree", version="0.25.0"),
]
_UNDER_THEIR_OWN_NAMES = """
    click cloudpickle colorama contextlib2 cvxopt cvxpy decorator dill docopt dotmap easydict fire flask h5py
    imageio jinja2 joblib jsonpickle lmdb lxml lz4 matplotlib mock moviepy msgpack multipledispatch networkx nltk
    pandas plotly prettytable psutil pyarrow pymunk pyprind pytest ray redis requests sacred scipy semantic-version
    setproctitle shapely six statsmodels sumolib sympy tabulate termcolor torch torchvision tqdm ujson wandb
    xmltodict
"""
# Their old versions have no wheels for today's Python, or fail on it, and today's do the same job.
_CURRENT = [
    Package("absl-py", "absl"),
    Package("attrs", "attr attrs"),
    Package("beautifulsoup4", "bs4", "soupsieve"),
    Package("cffi", needs="pycparser"),
    Package("dm-tree", "tree", "attrs"),
    Package("gitpython", "git", "gitdb smmap"),
    Package("ipython", "IPython"),
    Package("numba", needs="llvmlite"),
    Package("numpy-stl", "stl", "python-utils"),
    Package(
        "opencv-python-headless",
        "cv2",
        other_names="opencv opencv-python opencv-contrib-python opencv-contrib-python-headless",
    ),
    Package("pillow", "PIL"),
    Package("progressbar2", "progressbar", "python-utils", other_names="progressbar"),
    Package("pybullet", "pybullet pybullet_data pybullet_envs pybullet_utils"),
    Package("pygame-ce", "pygame", other_names="pygame"),
    Package("pyopengl", "OpenGL"),
    Package("python-dateutil", "dateutil"),
    Package("pyyaml", "yaml"),
    Package("pyzmq", "zmq", other_names="zmq"),
    Package("scikit-image", "skimage", "imageio lazy-loader networkx tifffile"),
    Package("scikit-learn", "sklearn", "joblib narwhals threadpoolctl", other_names="sklearn"),
    Package("scikit-video", "skvideo"),
    Package("seaborn", needs="pandas"),
    Package("tables", needs="numexpr"),
    Package("tensorboardx", "tensorboardX"),
    Package("traci", needs="sumolib"),
    Package("cython", "Cython pyximport"),
    Package("future", "future past"),
    *map(Package, _UNDER_THEIR_OWN_NAMES.split()),
]
CURRENT = {package.name for package in _CURRENT}
BY_MODULE = {module: package for package in (*_OLD, *_CURRENT) for module in package.module_names}
BY_NAME: dict[str, Package] = {
    canonicalize_name(name): package
    for package in BY_MODULE.values()
    for name in (package.name, *package.other_names.split())
}

SUPPLIED = re.compile(
    r"tensorflow(-(gpu|cpu|macos|rocm|estimator|tensorboard))?|t[fb]-nightly.*|tensorboard|keras(-(applications|preprocessing))?"
    r"|tf-keras|numpy|gym|gymnasium|atari-py|mujoco-py|box2d(-py|-kengz)?|mpi4py|tf1rl"
)
"""The distributions whose place tf1rl takes. Installing one would break it."""

EXTRA_MARKERS = {
    "atari": "ale_py",
    "box2d": "Box2D",
    "compat": "tf_keras",
    "mujoco": "mujoco",
    "robotics": "gymnasium_robotics",
}
"""For each of tf1rl's extras, a module that shows it to be installed."""
EXTRA_OF_MODULE = {
    **dict.fromkeys(("ale_py", "ale_python_interface", "atari_py", "gym.envs.atari"), "atari"),
    **dict.fromkeys(("Box2D", "gym.envs.box2d", "gymnasium.envs.box2d"), "box2d"),
    **dict.fromkeys(("keras", "tensorflow", "zhusuan"), "compat"),
    **dict.fromkeys(("gym.envs.mujoco", "gymnasium.envs.mujoco", "mujoco", "mujoco_py"), "mujoco"),
    **dict.fromkeys(("gym.envs.robotics", "gymnasium_robotics"), "robotics"),
}
EXTRA_OF_REQUIREMENT = {
    **dict.fromkeys(("atari-py", "gym[atari]"), "atari"),
    **dict.fromkeys(("box2d", "box2d-kengz", "box2d-py", "gym[box2d]"), "box2d"),
    **dict.fromkeys(("gym[mujoco]", "mujoco-py"), "mujoco"),
    "gym[robotics]": "robotics",
}

NOT_INSTALLABLE = {
    **dict.fromkeys(
        ("cPickle", "ConfigParser", "cStringIO", "Queue", "StringIO", "Tkinter", "urllib2", "__builtin__"),
        "is a module of Python 2. Convert Python 2 code with 2to3",
    ),
    "deepmind_lab": "is not on PyPI. Build it from github.com/google-deepmind/lab",
    "demjson": "builds only with a setuptools below 58. Its successor is demjson3, which is imported by that name",
    "retro": "has no release for today's Python. Its successor is stable-retro",
    "rllab": "is not on PyPI. Clone github.com/rll/rllab, and put that folder on PYTHONPATH",
    "roboschool": "has no release for today's Python. Its successor is pybullet, whose ids differ",
    "spinup": "is not on PyPI. Clone github.com/openai/spinningup, and put that folder on PYTHONPATH",
    "universe": "is discontinued, and the servers that it needs are gone",
}
