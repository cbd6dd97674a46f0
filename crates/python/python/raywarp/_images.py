"""Saving and tone-mapping images."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _inputs, _native
from ._arguments import FilePath, Floats, floats, number, pixels

Curve: TypeAlias = Literal["neutral", "clip"]


def _rgb(image: ArrayLike) -> Floats:
    array = pixels("image", image, ("h", "w"), ("h", "w", 3))
    return floats("image", array if array.ndim == 3 else np.dstack([array] * 3), ("h", "w", 3))


def save(
    path: FilePath,
    image: ArrayLike,
    *,
    exposure: float = 0.0,
    curve: Curve = "neutral",
    replace_input: bool = False,
) -> None:
    """Writes linear RGB or grey as `.exr`, `.pfm` or `.png`. Only a PNG takes the exposure and the curve.

    A file that a scene has read, such as a texture, is replaced only with `replace_input`, unless it was
    `save` that wrote it.
    """
    if not replace_input:
        _inputs.protect(path)
    _native.save(path, _rgb(image), number("exposure", exposure, -64, 64), curve)
    _inputs.note_written(path)


def to_srgb(image: ArrayLike, *, exposure: float = 0.0, curve: Curve = "neutral") -> NDArray[np.uint8]:
    """The bytes that a PNG of `image` would hold, for Matplotlib or Pillow. `exposure` is in stops."""
    rgb = _rgb(image)
    return np.asarray(_native.to_srgb(rgb, number("exposure", exposure, -64, 64), curve)).reshape(rgb.shape)
