"""``scipy.misc`` as of SciPy 1.2, whose image functions were a thin layer over Pillow."""

from typing import Any

import numpy as np
from PIL import Image
from scipy.special import comb, factorial, logsumexp

__all__ = ["bytescale", "comb", "factorial", "imread", "imresize", "imsave", "logsumexp", "toimage"]


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> np.ndarray:
    """Bytes stay as they are. Any other type is stretched to fill the range from ``low`` to ``high``."""
    data = np.asarray(data)
    if data.dtype == np.uint8:
        return data
    least, greatest = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
    stretched = (data - least) * ((high - low) / float((greatest - least) or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(np.uint8)


def toimage(arr: Any, high: int = 255, low: int = 0, cmin: Any = None, cmax: Any = None, mode: Any = None) -> Any:
    pixels = np.asarray(arr)
    if mode == "F":
        return Image.fromarray(pixels.astype(np.float32))
    if pixels.ndim == 3:  # the colours are on the first axis that could hold them
        pixels = np.moveaxis(pixels, pixels.shape.index(3 if 3 in pixels.shape else 4), -1)
    image = Image.fromarray(bytescale(pixels, cmin, cmax, high, low))
    return image if mode is None else image.convert(mode)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """``size`` is a height and a width, a whole number of per cent, or a fraction."""
    image = toimage(arr, mode=mode)
    if np.ndim(size):
        width, height = size[1], size[0]
    else:
        width, height = np.array(image.size) * (size / 100 if isinstance(size, int | np.integer) else size)
    method = Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]
    return np.array(image.resize((int(width), int(height)), method))


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    with Image.open(name) as image:
        converted = image.convert(mode or ("RGB" if image.mode == "P" else image.mode))
        return np.array(converted.convert("F") if flatten else converted)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr).save(name, format)
