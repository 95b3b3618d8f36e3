"""PyYAML 5's ``load``, which needed no loader."""

from typing import Any

import yaml


def load(stream: Any, Loader: Any = yaml.FullLoader) -> Any:
    return yaml.load(stream, Loader)


def load_all(stream: Any, Loader: Any = yaml.FullLoader) -> Any:
    return yaml.load_all(stream, Loader)
