"""The names of Pillow's filters that version 10 dropped."""

from PIL.Image import Resampling

__all__ = ["ANTIALIAS", "CUBIC", "LINEAR"]

ANTIALIAS, CUBIC, LINEAR = Resampling.LANCZOS, Resampling.BICUBIC, Resampling.BILINEAR
