"""``tf.contrib.training.HParams``."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any

_ASSIGNMENT = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[(?P<index>\d+)\])?\s*=\s*(?P<value>\[[^\]]*\]|[^,\[]*)(?:,|$)"
)
_TRUTH = {"true": True, "True": True, "false": False, "False": False}


class HParams:
    """Named settings, each of which keeps the type of its first value."""

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams cannot read a protocol buffer. In its place, use parse_json.")
        self._hparam_types: dict[str, tuple[type, bool]] = {}  # each value's type, and whether there is a list of them
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"The hyperparameter name {name} is taken")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The hyperparameter {name} needs a first value, from which to take its type")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(f"The hyperparameter {name} takes {'a' if is_list else 'no'} list, and got {value!r}")
        setattr(self, name, [_cast(name, kind, one) for one in value] if is_list else _cast(name, kind, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> "HParams":
        """Takes the values in a text such as ``rate=0.1,sizes=[64,64]``."""
        return self.override_from_dict(parse_values(values, {name: its[0] for name, its in self._hparam_types.items()}))

    def parse_json(self, values_json: str) -> "HParams":
        return self.override_from_dict(json.loads(values_json))

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> "HParams":
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """The values in a text of assignments. ``name[2]=x`` gives ``{2: x}`` for that name."""
    parsed: dict[str, Any] = {}
    while values:
        if not (match := _ASSIGNMENT.match(values)):
            raise ValueError(f"Expected name=value, but found {values!r}")
        (name, index, text), values = match.groups(), values[match.end() :]
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"There is no hyperparameter {name}")
        if text.startswith("["):
            value = [_parse(name, type_map[name], word) for word in re.split("[ ,]", text[1:-1]) if word]
        else:
            value = _parse(name, type_map[name], text)
        place: Any = parsed if index is None else parsed.setdefault(name, {})
        key = name if index is None else int(index)
        if not isinstance(place, dict) or key in place:
            raise ValueError(f"The hyperparameter {name} is assigned twice")
        place[key] = value
    return parsed


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        return (_TRUTH[text] if text in _TRUTH else bool(int(text))) if kind is bool else kind(text)
    except (TypeError, ValueError):
        raise ValueError(f"The hyperparameter {name} is of type {kind.__name__}, and {text!r} is not") from None


def _cast(name: str, kind: type, value: Any) -> Any:
    if kind is type(None):
        return value
    families = (bool, str | bytes, numbers.Integral, numbers.Number)
    family = next((one for one in families if issubclass(kind, one)), object)
    if not isinstance(value, family) or (isinstance(value, bool) and kind is not bool):
        raise ValueError(f"The hyperparameter {name} is of type {kind.__name__}, and {value!r} is not")
    return value if isinstance(value, kind) else kind(value)
