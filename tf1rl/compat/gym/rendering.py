"""``gym.envs.classic_control.rendering``, with which users' own environments draw. Pillow takes OpenGL's place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageChops, ImageDraw

from tf1rl.compat.gym.window import Window


class Attr:
    pass


class Color(Attr):
    def __init__(self, vec4: Sequence[float]) -> None:
        self.vec4 = vec4


class LineWidth(Attr):
    def __init__(self, stroke: float) -> None:
        self.stroke = stroke


class Transform(Attr):
    def __init__(self, translation: Any = (0.0, 0.0), rotation: float = 0.0, scale: Any = (1, 1)) -> None:
        self.translation, self.rotation, self.scale = translation, rotation, scale

    def set_translation(self, newx: Any, newy: Any) -> None:
        self.translation = float(newx), float(newy)

    def set_rotation(self, new: Any) -> None:
        self.rotation = float(new)

    def set_scale(self, newx: Any, newy: Any) -> None:
        self.scale = float(newx), float(newy)

    def _apply(self, points: np.ndarray) -> np.ndarray:
        cos, sin = math.cos(self.rotation), math.sin(self.rotation)
        return points * self.scale @ np.array([[cos, sin], [-sin, cos]]) + self.translation


class Geom:
    def __init__(self, v: Sequence[Any] = ()) -> None:
        self.v, self._colour, self._width = v, (0, 0, 0, 255), 1
        self.attrs: list[Transform] = []

    def add_attr(self, attr: Any) -> None:
        if isinstance(attr, Color):
            self.set_color(*attr.vec4)
        elif isinstance(attr, LineWidth):
            self.set_linewidth(attr.stroke)
        else:
            self.attrs.append(attr)

    def set_color(self, r: float, g: float, b: float, alpha: float = 1) -> None:
        red, green, blue, opacity = np.rint(255 * np.clip([r, g, b, alpha], 0, 1)).astype(int).tolist()
        self._colour = red, green, blue, opacity

    def set_linewidth(self, x: float) -> None:
        self._width = round(x)

    def _draw(self, canvas: Any, outer: Sequence[Transform], colour: Any = None) -> None:
        points = np.array(self.v, float)
        for transform in (*self.attrs, *outer):
            points = transform._apply(points)  # noqa: SLF001
        self._stroke(canvas, [*map(tuple, points.tolist())], colour or self._colour)

    def _stroke(self, canvas: Any, points: list[Any], colour: Any) -> None:
        canvas.polygon(points, colour)


class FilledPolygon(Geom):
    pass


class PolyLine(Geom):
    def __init__(self, v: Sequence[Any], close: bool) -> None:
        super().__init__(v)
        self.close = close

    def _stroke(self, canvas: Any, points: list[Any], colour: Any) -> None:
        canvas.line(points + points[:1] * self.close, colour, self._width)


class Line(PolyLine):
    def __init__(self, start: Any = (0.0, 0.0), end: Any = (0.0, 0.0)) -> None:
        super().__init__([start, end], False)


class Point(Geom):
    def __init__(self) -> None:
        super().__init__([(0, 0)])

    def _stroke(self, canvas: Any, points: list[Any], colour: Any) -> None:
        canvas.point(points, colour)


class Image(Geom):
    """A picture, centred on the origin and tinted by the colour."""

    def __init__(self, fname: Any, width: float, height: float) -> None:
        super().__init__([(x * width / 2, y * height / 2) for x, y in ((-1, 1), (1, 1), (-1, -1))])
        self.width, self.height, self.img = width, height, PIL.Image.open(fname).convert("RGBA")
        self.set_color(1, 1, 1)

    def _stroke(self, canvas: Any, points: list[Any], colour: Any) -> None:
        corners = np.column_stack([points, np.ones(3)])
        if np.linalg.det(corners):  # or it is scaled to nothing
            to_picture = np.linalg.solve(corners, [(0, 0), (self.img.width, 0), (0, self.img.height)]).T.ravel()
            tinted = ImageChops.multiply(self.img, PIL.Image.new("RGBA", self.img.size, colour))
            placed = tinted.transform(canvas.image.size, PIL.Image.Transform.AFFINE, tuple(to_picture))
            canvas.image.paste(placed, mask=placed)


class Compound(Geom):
    def __init__(self, gs: Sequence[Geom]) -> None:
        super().__init__()
        self.gs = gs

    def _draw(self, canvas: Any, outer: Sequence[Transform], colour: Any = None) -> None:
        for geom in self.gs:
            geom._draw(canvas, [*self.attrs, *outer], colour or self._colour)  # noqa: SLF001


def make_polygon(v: Sequence[Any], filled: bool = True) -> Geom:
    return FilledPolygon(v) if filled else PolyLine(v, True)


def make_polyline(v: Sequence[Any]) -> Geom:
    return PolyLine(v, False)


def make_circle(radius: float = 10, res: int = 30, filled: bool = True) -> Geom:
    angles = np.linspace(0, math.tau, res, endpoint=False)
    return make_polygon((radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)).tolist(), filled)


def make_capsule(length: float, width: float) -> Geom:
    half, far_end = width / 2, make_circle(width / 2)
    far_end.add_attr(Transform((length, 0)))
    return Compound(
        [make_polygon([(0, -half), (0, half), (length, half), (length, -half)]), make_circle(half), far_end]
    )


class SimpleImageViewer:
    def __init__(self, display: Any = None, maxwidth: int = 500) -> None:
        self._window, self.isopen = Window(), True

    def imshow(self, arr: np.ndarray) -> None:
        self._window.show(lambda: arr)

    def close(self) -> None:
        self._window.close()
        self.isopen = False


class Viewer(SimpleImageViewer):
    def __init__(self, width: int, height: int, display: Any = None) -> None:
        super().__init__()
        self.width, self.height, self.transform = int(width), int(height), Transform()
        self.geoms: list[Geom] = []
        self.onetime_geoms: list[Geom] = []

    def set_bounds(self, left: float, right: float, bottom: float, top: float) -> None:
        across, up = self.width / (right - left), self.height / (top - bottom)
        self.transform = Transform((-left * across, -bottom * up), 0, (across, up))

    def add_geom(self, geom: Geom) -> None:
        self.geoms.append(geom)

    def add_onetime(self, geom: Geom) -> None:
        self.onetime_geoms.append(geom)

    def draw_circle(self, radius: float = 10, res: int = 30, filled: bool = True, **attrs: Any) -> Geom:
        return self._once(make_circle(radius, res, filled), **attrs)

    def draw_polygon(self, v: Sequence[Any], filled: bool = True, **attrs: Any) -> Geom:
        return self._once(make_polygon(v, filled), **attrs)

    def draw_polyline(self, v: Sequence[Any], **attrs: Any) -> Geom:
        return self._once(make_polyline(v), **attrs)

    def draw_line(self, start: Any, end: Any, **attrs: Any) -> Geom:
        return self._once(Line(start, end), **attrs)

    def render(self, return_rgb_array: bool = False) -> Any:
        self._window.show(self._frame)
        result = self._frame() if return_rgb_array else self.isopen
        self.onetime_geoms = []
        return result

    def get_array(self) -> np.ndarray:
        return self._frame()

    def _once(self, geom: Geom, color: Any = (0, 0, 0), linewidth: float = 1) -> Geom:
        geom.set_color(*color)
        geom.set_linewidth(linewidth)
        self.add_onetime(geom)
        return geom

    def _frame(self) -> np.ndarray:
        image = PIL.Image.new("RGB", (self.width, self.height), "white")
        canvas: Any = ImageDraw.Draw(image, "RGBA")
        canvas.image = image
        for geom in (*self.geoms, *self.onetime_geoms):
            geom._draw(canvas, [self.transform])  # noqa: SLF001
        return np.array(image)[::-1]
