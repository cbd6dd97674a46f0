"""Materials."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _native
from ._arguments import Floats, Triple, floats, number, pixels

Color: TypeAlias = ArrayLike | Literal["vertex"]
#: A constant, an image of linear floats or sRGB bytes, or None for the mesh's colours.
Texture: TypeAlias = Triple | Floats | NDArray[np.uint8] | None


def _color(name: str, value: Color) -> Texture:
    if isinstance(value, str) and value == "vertex":
        return None
    array = pixels(name, value, (), (3,), ("h", "w"), ("h", "w", 3))
    if array.ndim < 2:
        return _arguments.color(name, array, high=1)
    if array.dtype == np.uint8:
        return array.copy(order="C")
    return floats(name, linear(array), array.shape, low=0, high=1).copy()


def _scalar(name: str, value: ArrayLike) -> Texture:
    array = pixels(name, value, (), ("h", "w"))
    if array.ndim == 0:
        return _arguments.color(name, array, high=1)
    return floats(name, _normalised(array), array.shape, low=0, high=1).copy()


def _normalised(image: NDArray[Any]) -> NDArray[Any]:
    return image / np.float32(np.iinfo(image.dtype.str).max) if image.dtype.kind == "u" else image


def linear(colors: NDArray[Any]) -> NDArray[Any]:
    """Colours in unsigned integers, which are sRGB, as linear floats. Others are linear already."""
    if colors.dtype.kind != "u":
        return colors
    encoded = floats("colours", _normalised(colors), colors.shape)
    return np.asarray(_native.from_srgb(encoded)).reshape(colors.shape)


def _ior(value: float) -> float:
    return number("ior", value, 0.01, 100)


class Material:
    """The base of all materials. Each keeps a copy of its arguments.

    A colour is linear RGB, one number for grey, an image of the shape (h, w) or (h, w, 3), or "vertex" for
    the mesh's own colours. A roughness or another scalar is a number or an (h, w) image. All run from 0 to 1.
    In an image of unsigned integers the type's maximum stands for 1, and colours are in sRGB.
    """

    _model: str
    _inputs: dict[str, Texture]
    _ior: float = 1.5


class Diffuse(Material):
    """A matte surface."""

    _model = "diffuse"

    def __init__(self, color: Color = 0.5) -> None:
        self._inputs = {"color": _color("color", color)}


class Metal(Material):
    """A metal of this colour. With the defaults it is a perfect mirror."""

    _model = "metal"

    def __init__(self, color: Color = 1.0, *, roughness: ArrayLike = 0.0) -> None:
        self._inputs = {"color": _color("color", color), "roughness": _scalar("roughness", roughness)}


class Glass(Material):
    """A clear solid, whose faces wind anticlockwise from outside. `color` tints each crossing."""

    _model = "glass"

    def __init__(self, color: Color = 1.0, *, roughness: ArrayLike = 0.0, ior: float = 1.5) -> None:
        self._inputs = {"color": _color("color", color), "roughness": _scalar("roughness", roughness)}
        self._ior = _ior(ior)


class Principled(Material):
    """glTF's metallic-roughness material, which covers plastics, paints, metals and their mixtures."""

    _model = "principled"

    def __init__(
        self,
        color: Color = 0.8,
        *,
        roughness: ArrayLike = 0.5,
        metallic: ArrayLike = 0.0,
        clearcoat: ArrayLike = 0.0,
        clearcoat_roughness: ArrayLike = 0.0,
        sheen: Color = 0.0,
        sheen_roughness: ArrayLike = 0.5,
        ior: float = 1.5,
    ) -> None:
        scalars = {
            "roughness": roughness,
            "metallic": metallic,
            "clearcoat": clearcoat,
            "clearcoat_roughness": clearcoat_roughness,
            "sheen_roughness": sheen_roughness,
        }
        self._inputs = {name: _scalar(name, value) for name, value in scalars.items()}
        self._inputs |= {"color": _color("color", color), "sheen": _color("sheen", sheen)}
        self._ior = _ior(ior)


class Boundary(Material):
    """An invisible surface that bounds a volume."""

    _model = "null"

    def __init__(self) -> None:
        self._inputs = {}
