"""Compiles a model file of MuJoCo 1.31 to 2.1 into the model that it meant then."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from tf1rl.compat.gym.utils.extras import imported

mujoco = imported("mujoco", "mujoco")

_ORIENTATIONS = "quat", "axisangle", "euler", "xyaxes", "zaxis"
# These sized buffers, kept statistics or set a rate of polling, and so never changed the physics.
_DROPPED = {"option": ("apirate",), "flag": ("solverstat",), "size": ("njmax", "nconmax", "nstack")}
_RENAMED = {"mpr_iterations": "ccd_iterations", "mpr_tolerance": "ccd_tolerance"}


def compiled(text: str, folder: Path) -> Any:
    try:
        root = _parsed(text, folder)
        settings = {key: value for element in root.findall("compiler") for key, value in element.items()}
        collision = _taken(root, "option", "collision")
        total_mass = float(_taken(root, "compiler", "settotalmass") or 0)
        _update_attributes(root)
        _name_the_top_class_main(root)
        if _taken(root, "compiler", "coordinate") == "global":
            for body in list(root.iter("body")):
                _make_local(body, settings)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
        spec.modelfiledir = f"{folder}/"
        _select_collisions(spec, collision)
        if "autolimits" not in settings:  # a file with this attribute was written for today's MuJoCo
            _limit_only_on_request(spec)
        _fix_inertias(spec, total_mass)
        return spec.compile()
    except (ValueError, ElementTree.ParseError) as error:
        raise ValueError(
            f"MuJoCo {mujoco.__version__} refuses this model, and tf1rl knows no faithful conversion: {error}"
        ) from None


def _parsed(text: str, folder: Path, chain: tuple[Path, ...] = ()) -> Element:
    """With its included files in place. Comments go first, since MuJoCo allowed ones that XML does not."""
    root = ElementTree.fromstring(re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL).strip())
    for parent in list(root.iter()):
        for include in parent.findall("include"):
            if (path := folder / include.get("file", "")) in chain:
                raise ValueError(f"{path} includes itself.")
            place = list(parent).index(include)
            parent[place : place + 1] = _parsed(path.read_text(encoding="utf-8"), folder, (*chain, path))[:]
    return root


def _taken(root: Element, tag: str, attribute: str) -> str | None:
    values = [element.attrib.pop(attribute) for element in root.iter(tag) if attribute in element.attrib]
    return values[-1] if values else None


def _update_attributes(root: Element) -> None:
    for tag, attributes in _DROPPED.items():
        for attribute in attributes:
            _taken(root, tag, attribute)
    for option in root.iter("option"):
        option.attrib = {_RENAMED.get(key, key): value for key, value in option.items()}
    for flag in root.iter("flag"):
        if flag.get("sensornoise") == "disable":
            del flag.attrib["sensornoise"]
        if "passive" in flag.attrib and hasattr(mujoco.mjtDisableBit, "mjDSBL_SPRING"):
            flag.attrib.update(dict.fromkeys(("spring", "damper"), flag.attrib.pop("passive")))
    for element in root.iter():
        if "/" in (position := element.get("pos", "")):  # gym's hopper has "0.13/2 0 0.1", which was read up to the /
            element.set("pos", " ".join([*position.partition("/")[0].split(), "0", "0"][:3]))


def _name_the_top_class_main(root: Element) -> None:
    """The outermost class of defaults could have any name, and an inner one could be ``main``."""
    for top in root.findall("default"):
        name = top.get("class", "main")
        swapped = {name: "main", "main": name}
        for element in root.iter():
            for key in {"class", "childclass"} & element.attrib.keys():
                element.set(key, swapped.get(element.attrib[key], element.attrib[key]))


def _make_local(body: Element, settings: dict[str, str]) -> None:
    """Put what a body holds in a frame that undoes the body's own pose."""
    if "pos" not in body.attrib:
        raise ValueError(f'With coordinate="global", the body {body.get("name", "")} needs a pos.')
    probe = Element("mujoco")
    ElementTree.SubElement(probe, "compiler", {key: settings[key] for key in ("angle", "eulerseq") if key in settings})
    pose = {key: value for key, value in body.items() if key in ("pos", *_ORIENTATIONS)}
    ElementTree.SubElement(ElementTree.SubElement(probe, "worldbody"), "body", pose)
    placed = mujoco.MjModel.from_xml_string(ElementTree.tostring(probe, "unicode")).body(1)
    position, rotation = np.zeros(3), np.zeros(4)
    mujoco.mju_negPose(position, rotation, placed.pos, placed.quat)
    frame = Element("frame", pos=" ".join(map(str, position)), quat=" ".join(map(str, rotation)))
    frame.extend(child for child in body if child.tag != "freejoint")
    body[:] = [*body.findall("freejoint"), frame]


def _select_collisions(spec: Any, collision: str | None) -> None:
    if collision == "predefined":
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
    elif collision == "dynamic":
        for pair in spec.pairs:
            spec.delete(pair)


def _limit_only_on_request(spec: Any) -> None:
    """Today a range implies a limit. Then it had no effect without ``limited="true"``."""
    flags = [(part, "limited") for part in (*spec.joints, *spec.tendons)]
    flags += [(actuator, name) for actuator in spec.actuators for name in ("ctrllimited", "forcelimited")]
    for part, name in flags:
        if getattr(part, name) == mujoco.mjtLimited.mjLIMITED_AUTO:
            setattr(part, name, mujoco.mjtLimited.mjLIMITED_FALSE)


def _fix_inertias(spec: Any, total_mass: float) -> None:
    """Before MuJoCo 2.1.2, a capsule had the mass and inertia of a cylinder that is longer by one radius."""
    twin = spec.copy()
    shapes = twin.compile()
    for geom in twin.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE:
            radius, half_length, _ = shapes.geom_size[geom.id]
            geom.type, geom.size[1] = mujoco.mjtGeom.mjGEOM_CYLINDER, half_length + radius / 2
            ends = geom.fromto.reshape(2, 3)
            geom.fromto = (ends.mean(0) + (ends - ends.mean(0)) * geom.size[1] / half_length).ravel()
    weighed = twin.compile()
    if total_mass > 0:
        mujoco.mj_setTotalmass(weighed, total_mass)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for body, counterpart in list(zip(spec.bodies, twin.bodies, strict=True))[1:]:
        old = weighed.body(counterpart.id)
        body.mass, body.ipos, body.iquat, body.inertia = old.mass[0], old.ipos, old.iquat, old.inertia
        body.explicitinertial, body.fullinertia[0] = True, np.nan
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
