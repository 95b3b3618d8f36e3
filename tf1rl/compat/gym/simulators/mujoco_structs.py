"""MuJoCo's model and data, with the names that mujoco_py gave their parts."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tf1rl.compat.gym.simulators.mjcf import mujoco

_COUNTS = {
    "actuator": "nu",
    "body": "nbody",
    "camera": "ncam",
    "geom": "ngeom",
    "joint": "njnt",
    "light": "nlight",
    "mesh": "nmesh",
    "sensor": "nsensor",
    "site": "nsite",
    "tendon": "ntendon",
}
_LOOK_UP = re.compile(rf"(_?)({'|'.join(_COUNTS)})_(names|name2id|id2name)")
_ACCESSOR = re.compile(r"(get|set)_(body|geom|site|camera|cam|light|joint|mocap)_(\w+)")
_DERIVED = re.compile(r"(body|geom|site)_(jacp|jacr|xvelp|xvelr)")
_OLD_NAMES = {"body_xpos": "xpos", "body_xquat": "xquat", "body_xmat": "xmat", "com_subtree": "subtree_com"}
# MuJoCo 1.50 computed these in every step, and today's does only for a sensor.
_ON_REQUEST = {
    **dict.fromkeys(("cacc", "cfrc_int", "cfrc_ext"), mujoco.mj_rnePostConstraint),
    **dict.fromkeys(("subtree_linvel", "subtree_angmom"), mujoco.mj_subtreeVel),
}
_NO_CLAMPING = mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL.value
_POSITIONS, _VELOCITIES = (7, 4, 1, 1), (6, 3, 1, 1)  # of a free, ball, slide and hinge joint


class _Struct:
    """``ptr`` is MuJoCo's own object, where other attributes are read and written."""

    ptr: Any

    def __getattr__(self, name: str) -> Any:
        if name == "ptr" or name.startswith("__"):  # while it is copied
            raise AttributeError(name)
        value = self._read(name)
        # An array of no elements was None. Those of constraints had a fixed size, and so were never empty.
        return None if isinstance(value, np.ndarray) and not value.size and not name.startswith("efc_") else value

    def __setattr__(self, name: str, value: Any) -> None:
        if "ptr" not in vars(self) or not hasattr(self.ptr, name):
            super().__setattr__(name, value)
        elif isinstance(array := getattr(self.ptr, name), np.ndarray):
            array[...] = np.reshape(value, array.shape) if np.size(value) == array.size else value
        else:
            setattr(self.ptr, name, value)

    def _read(self, name: str) -> Any:
        return getattr(self.ptr, name)


class PyMjModel(_Struct):
    def __init__(self, ptr: Any, xml: str = "") -> None:
        vars(self).update(ptr=ptr, _xml=xml)

    def _read(self, name: str) -> Any:
        if (match := _LOOK_UP.fullmatch(name)) is None:
            return getattr(self.ptr, "eq_active0" if name == "eq_active" else name)
        is_table, kind, wanted = match.groups()
        code = getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}")
        names = {index: mujoco.mj_id2name(self.ptr, code, index) for index in range(getattr(self.ptr, _COUNTS[kind]))}
        ids = {known: index for index, known in names.items() if known}
        if wanted == "names":
            found: Any = tuple(ids)
        elif wanted == "name2id":
            found = ids if is_table else functools.partial(_looked_up, kind, ids)
        else:
            found = names if is_table else functools.partial(_looked_up, kind, names)
        return vars(self).setdefault(name, found)

    @property
    def eq_data(self) -> np.ndarray:
        """A weld's seven numbers now come after three for an anchor."""
        is_weld = self.ptr.eq_type == mujoco.mjtEq.mjEQ_WELD.value
        if is_weld.any() and not is_weld.all():
            raise NotImplementedError("With welds among other equalities, use model.ptr.eq_data, in today's layout.")
        return self.ptr.eq_data[:, 3:10] if is_weld.any() else self.ptr.eq_data[:, :7]

    def get_joint_qpos_addr(self, name: str) -> Any:
        return self._address(name, self.ptr.jnt_qposadr, _POSITIONS)

    def get_joint_qvel_addr(self, name: str) -> Any:
        return self._address(name, self.ptr.jnt_dofadr, _VELOCITIES)

    def get_xml(self) -> str:
        return self._xml

    def get_mjb(self) -> bytes:
        buffer = np.empty(mujoco.mj_sizeModel(self.ptr), np.uint8)
        mujoco.mj_saveModel(self.ptr, None, buffer)
        return buffer.tobytes()

    def _address(self, name: str, starts: np.ndarray, widths: tuple[int, ...]) -> Any:
        joint = self.joint_name2id(name)
        start, width = int(starts[joint]), widths[self.ptr.jnt_type[joint]]
        return start if width == 1 else (start, start + width)


def _looked_up(kind: str, table: dict[Any, Any], key: Any) -> Any:
    if key not in table:
        raise ValueError(f"The model has no {kind} {key!r}. It has {tuple(table)}.")
    return table[key]


class PyMjData(_Struct):
    def __init__(self, model: PyMjModel) -> None:
        vars(self).update(ptr=mujoco.MjData(model.ptr), _model=model)

    def _read(self, name: str) -> Any:
        if name in _ON_REQUEST:
            _ON_REQUEST[name](self._model.ptr, self.ptr)
        if hasattr(self.ptr, new_name := _OLD_NAMES.get(name, name)):
            return getattr(self.ptr, new_name)
        if match := _ACCESSOR.fullmatch(name):
            return functools.partial(self._get if match[1] == "get" else self._set, match[2], match[3])
        if match := _DERIVED.fullmatch(name):
            count = getattr(self._model, _COUNTS[match[1]])
            return np.array([self._derived(match[1], match[2], index) for index in range(count)])
        raise AttributeError(f"The data of MuJoCo {mujoco.__version__} has no {name}.")

    @property
    def active_contacts_efc_pos(self) -> np.ndarray:
        return self.ptr.efc_pos[self.ptr.ne : self.ptr.nefc]

    def get_sensor(self, name: str) -> Any:
        values = self.ptr.sensor(self._model.sensor_name2id(name)).data
        return values[0] if values.size == 1 else values

    def _get(self, kind: str, field: str, name: str, jacp: Any = None, jacr: Any = None) -> Any:
        if _DERIVED.fullmatch(f"{kind}_{field}"):
            found = self._derived(kind, field, getattr(self._model, f"{kind}_name2id")(name))
            if (buffer := jacr if jacp is None else jacp) is not None:
                buffer[:] = found
            return found
        array, index = self._place(kind, field, name)
        return array[index].reshape(3, 3) if field.endswith("mat") else array[index]

    def _set(self, kind: str, field: str, name: str, value: Any) -> None:
        array, index = self._place(kind, field, name)
        array[index] = value

    def _place(self, kind: str, field: str, name: str) -> tuple[np.ndarray, Any]:
        if field in ("qpos", "qvel"):
            address = getattr(self._model, f"get_joint_{field}_addr")(name)
            return getattr(self.ptr, field), slice(*address) if isinstance(address, tuple) else address
        if kind == "mocap":
            if (index := self._model.body_mocapid[self._model.body_name2id(name)]) < 0:
                raise ValueError(f"{name} is not a mocap body.")
            return getattr(self.ptr, f"mocap_{field}"), index
        prefix = {"body": "", "joint": "", "camera": "cam_"}.get(kind, f"{kind}_")
        index = getattr(self._model, f"{'camera' if kind == 'cam' else kind}_name2id")(name)
        return getattr(self.ptr, prefix + field), index

    def _derived(self, kind: str, field: str, index: int) -> np.ndarray:
        linear, angular = np.zeros((2, 3, self._model.nv))
        getattr(mujoco, f"mj_jac{kind.title()}")(self._model.ptr, self.ptr, linear, angular, index)
        jacobian = linear if field.endswith("p") else angular
        return jacobian.ravel() if field.startswith("jac") else jacobian @ self.ptr.qvel


def clamp_controls(model: Any, data: Any) -> None:
    """Before version 2.2.1, MuJoCo wrote the clamped controls back, and tasks charge for those."""
    if not model.opt.disableflags & _NO_CLAMPING:
        ctrl, bounds = data.ctrl, model.actuator_ctrlrange
        np.minimum(np.maximum(ctrl, bounds[:, 0]), bounds[:, 1], out=ctrl, where=model.actuator_ctrllimited.view(bool))


def _column(value: Any) -> Any:
    return value.reshape(len(value), -1 if value.size else 1).copy() if isinstance(value, np.ndarray) else value


class MjData(_Struct):
    """mujoco_py 0.5's view of the data: an array is a copy, and a vector is a column."""

    def __init__(self, data: PyMjData) -> None:
        vars(self).update(ptr=data.ptr, _data=data)

    def _read(self, name: str) -> Any:
        return _column(getattr(self._data, name))


class OldModel(PyMjModel):
    """mujoco_py 0.5's model, which holds its data and steps it."""

    def __init__(self, sim: Any) -> None:
        vars(self).update(ptr=sim.model.ptr, _xml=sim.model.get_xml(), _model=sim.model, sim=sim, data=MjData(sim.data))

    def _read(self, name: str) -> Any:
        if name.endswith("_names"):
            id2name = getattr(self._model, name.replace("names", "id2name"))
            count = getattr(self.ptr, _COUNTS[name.removesuffix("_names")])
            return [(id2name(index) or "").encode() for index in range(count)]
        return _column(getattr(self._model, name))

    def step(self) -> None:
        clamp_controls(self.ptr, self.data.ptr)
        mujoco.mj_step(self.ptr, self.data.ptr)

    def forward(self) -> None:
        mujoco.mj_forward(self.ptr, self.data.ptr)

    def resetData(self) -> None:
        mujoco.mj_resetData(self.ptr, self.data.ptr)

    def _compute_subtree(self) -> None:
        mujoco.mj_subtreeVel(self.ptr, self.data.ptr)

    @property
    def body_comvels(self) -> np.ndarray:
        return self.data.subtree_linvel

    def joint_adr(self, joint_name: Any) -> tuple[int, int, int]:
        joint = self.ptr.joint(joint_name.decode() if isinstance(joint_name, bytes) else joint_name)
        return int(joint.qposadr[0]), int(joint.dofadr[0]), _POSITIONS[joint.type[0]]


class _Functions:
    """MuJoCo's C functions, which here take the wrapped structs."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("mj"):
            raise AttributeError(name)
        function = getattr(mujoco, name)
        return lambda *arguments: function(*(one.ptr if isinstance(one, _Struct) else one for one in arguments))


class _Constants:
    """``OBJ_BODY`` for ``mjtObj.mjOBJ_BODY``, and so on. mujoco_py 0.5 kept the prefix."""

    def __init__(self) -> None:
        for enumeration in (getattr(mujoco, name) for name in dir(mujoco) if name.startswith("mjt")):
            members = getattr(enumeration, "__members__", {})
            vars(self).update({key: member.value for name, member in members.items() for key in (name, name[2:])})
        vars(self).update({name[2:]: getattr(mujoco, name) for name in dir(mujoco) if re.fullmatch("mj[A-Z]+", name)})


functions = mjlib = _Functions()
const = _Constants()
