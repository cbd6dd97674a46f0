"""Checks arguments, and gives them the types that the native module takes."""

import operator
import os
from collections.abc import Callable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats: TypeAlias = NDArray[np.float32]
FilePath: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[float], object]
Triple: TypeAlias = tuple[float, float, float]
#: The length of each axis, or a letter for any length.
Shape: TypeAlias = tuple[int | str, ...]

FLOAT32_MAX = float(np.finfo(np.float32).max)


def numbers(name: str, value: ArrayLike, *shapes: Shape) -> NDArray[Any]:
    """`value` as an array of real numbers with one of `shapes`, keeping its dtype and layout."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        found = array.dtype if isinstance(value, np.ndarray) else repr(value)[:80]
        raise InputError(f"{name} must hold real numbers, not {found}")
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked values: fill them first")

    def fits(shape: Shape) -> bool:
        pairs = zip(shape, array.shape, strict=False)
        return len(shape) == array.ndim and all(isinstance(want, str) or want == has for want, has in pairs)

    if not any(map(fits, shapes)):
        wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise InputError(f"{name} must have the shape {wanted}, not {array.shape}")
    return array


def within(name: str, array: NDArray[Any], low: float, high: float) -> None:
    """Raises `InputError`, naming the first value that is NaN or outside `low` to `high`."""
    if array.size == 0 or low <= array.min().item() and array.max().item() <= high:
        return
    exact = array.astype(np.float64)
    index = np.argwhere(~((low <= exact) & (exact <= high)))[0].tolist()
    if high < FLOAT32_MAX:
        wanted = f"from {low:.10g} to {high:.10g}"
    else:
        wanted = "finite in 32 bits" + (f" and at least {low:g}" if low > -FLOAT32_MAX else "")
    raise InputError(f"{name}{index or ''} is {array[tuple(index)]}, but must be {wanted}")


def floats(
    name: str, value: ArrayLike, *shapes: Shape, low: float = -FLOAT32_MAX, high: float = FLOAT32_MAX
) -> Floats:
    """`value` as contiguous 32-bit floats. It is copied only if necessary."""
    array = numbers(name, value, *shapes)
    within(name, array, low, high)
    return np.require(array, np.float32, ["C", "A"])


def pixels(name: str, value: ArrayLike, *shapes: Shape) -> NDArray[Any]:
    """Like `numbers`, but refuses an empty image."""
    array = numbers(name, value, *shapes)
    if array.size == 0:
        raise InputError(f"{name} has no pixels")
    return array


def number(name: str, value: SupportsFloat, low: float = -FLOAT32_MAX, high: float = FLOAT32_MAX) -> float:
    """One number, at its full precision."""
    array = numbers(name, value, ())  # type: ignore[arg-type]
    within(name, array, low, high)
    return float(array)


def integer(name: str, value: SupportsIndex | float, low: int = 0, high: int = 2**32 - 1) -> int:
    """An integer, which may be written as `1e6`."""
    try:
        result = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None
    if not low <= result <= high:
        raise InputError(f"{name} is {result}, but must be from {low} to {high}")
    return result


def pair(name: str, value: tuple[int, int], low: int = 0) -> tuple[int, int]:
    """Two integers."""
    first, second = numbers(name, value, (2,)).tolist()
    return integer(f"{name}[0]", first, low), integer(f"{name}[1]", second, low)


def integers(
    name: str, value: ArrayLike, *shapes: Shape, low: int = 0, high: int = 2**32 - 1
) -> NDArray[np.uint32]:
    """`value` as contiguous uint32. It may hold integral floats, as from `numpy.loadtxt`."""
    array = numbers(name, value, *shapes)
    within(name, array, low, high)
    result = np.require(array, np.uint32, ["C", "A"])
    if array.dtype.kind == "f" and (result != array).any():
        raise InputError(f"{name} must hold whole numbers")
    return result


def vector(name: str, value: ArrayLike) -> Triple:
    """A point or a direction."""
    x, y, z = floats(name, value, (3,)).tolist()
    return x, y, z


def color(name: str, value: ArrayLike, high: float = FLOAT32_MAX) -> Triple:
    """Linear RGB, or one number for grey."""
    return vector(name, np.broadcast_to(floats(name, value, (), (3,), low=0, high=high), 3))
