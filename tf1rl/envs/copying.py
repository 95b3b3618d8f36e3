"""Copies of a user's environment object that keep what was set on it.

MuJoCo, Box2D and Atari environments are ``EzPickle``: a copy or a pickle of one only calls its constructor again.
"""

import contextlib
import copy
import inspect
import io
import operator
import pickle
import re
import types
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium

_NOT_OF_THE_TASK = re.compile(r"spec|_ezpickle_.*|.*render.*|.*_space|isopen|screen|clock")
_ALE_OPTIONS = {
    "repeat_action_probability": "Float",
    "frame_skip": "Int",
    "max_num_frames_per_episode": "Int",
    "color_averaging": "Bool",
}


class Attributes:
    """What an object holds, in a form that can be copied, pickled and given to a newly made one."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self._values = {name: value for name, value in vars(holder).items() if _is_copyable(value, holder)}
        self._properties = {
            name: _properties(value, holder) for name, value in vars(holder).items() if name not in self._values
        }
        """Of the rest, such as a Box2D world, only the properties can be carried over."""

    @property
    def left_behind(self) -> list[str]:
        return list(self._properties)

    def give_to(self, other: Any) -> None:
        vars(other).update(self._values)
        for name, properties in self._properties.items():
            if (part := vars(other).get(name)) is not None:
                for key, value in properties.items():
                    if _is_ale(part):
                        getattr(part, f"set{_ALE_OPTIONS[key]}")(key, value)
                    else:
                        setattr(part, key, value)


def forgotten(env: Any) -> list[Attributes]:
    """What a copy or a pickle of the environment loses. Copy or pickle it along, and then call ``put_back``."""
    return [Attributes(layer) for layer in _layers(env) if "_ezpickle_args" in vars(layer)]  # old gym's too


def put_back(attributes: list[Attributes]) -> None:
    for held in attributes:
        held.give_to(held.holder)


def copied(env: Any) -> tuple[Any, list[str]]:
    """A copy, and the names of the attributes that it had to make anew."""
    memo: dict[int, Any] = {}
    new, attributes = copy.deepcopy((env, forgotten(env)), memo)
    put_back(attributes)
    counterparts = {id(layer): memo[id(layer)] for layer in _layers(env) if id(layer) in memo}
    for layer in counterparts.values():
        functions = {name: value for name, value in vars(layer).items() if isinstance(value, types.FunctionType)}
        vars(layer).update({name: _rebound(function, counterparts) for name, function in functions.items()})
    return new, [name for held in attributes for name in held.left_behind if name in vars(held.holder)]


def can_be_sent(env: Any) -> bool:
    import cloudpickle  # which comes with Gymnasium

    try:
        cloudpickle.dumps((env, forgotten(env)))
    except Exception:
        return False
    return True


def innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def was_changed(env: gymnasium.Env[Any, Any], make: Callable[[], gymnasium.Env[Any, Any]]) -> bool:
    """Whether something was set on ``env``, which stays untouched, that those from ``make`` lack."""
    with contextlib.closing(make()) as fresh, contextlib.closing(make()) as twin:
        if _outline(env) != _outline(fresh):
            return True
        own, held = env.unwrapped, vars(twin.unwrapped)
        display = {name: value for name, value in held.items() if "render" in name}  # no window may open
        copy.deepcopy(Attributes(own), {id(own): twin.unwrapped}).give_to(twin.unwrapped)
        held.update(display)
        # A reset wipes out what playing has left. What differs between two resets even so tells nothing.
        first, second, theirs = (_after_reset(made.unwrapped) for made in (fresh, fresh, twin))
    return any(second.get(name) == value != theirs.get(name) for name, value in first.items())


def _layers(env: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """The environment and all those that it holds."""
    seen = set() if seen is None else seen
    if id(env) in seen or not hasattr(env, "__dict__"):
        return
    seen.add(id(env))
    yield env
    for value in list(vars(env).values()):
        for held in (
            value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        ):
            if hasattr(type(held), "step") and hasattr(type(held), "reset"):
                yield from _layers(held, seen)


def _is_copyable(value: Any, holder: Any) -> bool:
    """By a trial that builds nothing: half a copy of a C++ object complains when it is freed."""

    class Trial(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            return id(part) if part is holder or isinstance(part, type | types.FunctionType) else None

    try:
        Trial(io.BytesIO()).dump(value)
    except Exception:
        return False
    return True


def _is_ale(native: Any) -> bool:
    return type(native).__name__ == "ALEInterface"


def _properties(native: Any, holder: Any) -> dict[str, Any]:
    if _is_ale(native):
        return {key: getattr(native, f"get{kind}")(key) for key, kind in _ALE_OPTIONS.items()}
    values = {}
    members = inspect.getmembers(type(native))
    for name in (name for name, member in members if isinstance(member, property) and member.fset):
        with contextlib.suppress(Exception):
            value = getattr(native, name)
            value = getattr(value, "tuple", value)  # a Box2D vector's plain form
            if name != "thisown" and value is not None and _is_copyable(value, holder):
                values[name] = value  # but not thisown, which is SWIG's note of who frees the object
    return values


def _rebound(function: types.FunctionType, counterparts: dict[int, Any]) -> types.FunctionType:
    """A deep copy shares its functions, so ``lambda reward: reward - env.x`` would go on reading the original."""

    def counterpart(value: Any) -> Any:
        if isinstance(value, types.MethodType) and id(value.__self__) in counterparts:
            return types.MethodType(value.__func__, counterparts[id(value.__self__)])
        return counterparts.get(id(value), value)

    def cell_for(cell: types.CellType) -> types.CellType:
        with contextlib.suppress(ValueError):  # an empty cell
            if (new := counterpart(cell.cell_contents)) is not cell.cell_contents:
                return types.CellType(new)
        return cell

    scope = function.__globals__
    named = {name: scope[name] for name in function.__code__.co_names if name in scope}
    moved = {name: new for name, old in named.items() if (new := counterpart(old)) is not old}
    held = *(function.__closure__ or ()), *(function.__defaults__ or ())
    cells, defaults = (*map(cell_for, function.__closure__ or ()),), (*map(counterpart, function.__defaults__ or ()),)
    if not moved and all(map(operator.is_, held, cells + defaults)):
        return function
    new = types.FunctionType(function.__code__, scope | moved if moved else scope, None, defaults, cells)
    new.__kwdefaults__, new.__dict__ = function.__kwdefaults__, function.__dict__
    return new


def _outline(env: gymnasium.Env[Any, Any]) -> tuple[Any, ...]:
    """The spaces, the time limit, and the methods that were replaced."""
    own = [(layer, name, value) for layer in _layers(env) for name, value in vars(layer).items()]
    limits = [value for _, name, value in own if name == "_max_episode_steps"]
    methods = [name for layer, name, _ in own if inspect.isfunction(getattr(type(layer), name, None))]
    return env.observation_space, env.action_space, limits, methods


def _after_reset(env: gymnasium.Env[Any, Any]) -> dict[str, bytes | None]:
    env.reset(seed=0)
    held = {name: value for name, value in vars(env).items() if not _NOT_OF_THE_TASK.fullmatch(name)}
    return {name: _content(value) or _content(_properties(value, env)) for name, value in held.items()}


def _content(value: Any) -> bytes | None:
    pickler = pickle.Pickler(content := io.BytesIO())
    pickler.fast = True  # equal values then give equal bytes, whichever of their parts are shared
    try:
        pickler.dump(value)
    except Exception:
        return None
    return content.getvalue()
