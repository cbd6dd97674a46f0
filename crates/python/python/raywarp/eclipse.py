"""The light in a planet's shadow, as a fraction of the full light. Lengths are in km, wavelengths in nm."""

import os
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import FilePath, Floats, Progress, integer, number, numbers, pair
from ._device import Selector, open_device
from .errors import InputError, Notice

__all__ = ["Body", "Shadow", "grid", "profile"]


def _list(name: str, value: ArrayLike) -> list[float]:
    return [float(item) for item in numbers(name, value, (), ("n",)).ravel()]


class Body:
    """A planet or moon, its atmosphere and its star."""

    def __init__(
        self,
        source: FilePath = "earth",
        *,
        ozone: float | None = None,
        aerosol: Literal["none", "clear", "volcanic"] = "clear",
        opaque_height: float | None = None,
        refraction: bool = True,
        star_radius: float | None = None,
        star_distance: float | None = None,
        star_temperature: float | None = None,
        star_spectrum: FilePath | None = None,
        limb_darkening: ArrayLike | None = None,
    ) -> None:
        """A built-in body such as "mars", or a `.toml` or `.json` file's, with `raywarp eclipse`'s flags."""
        if star_temperature is not None and star_spectrum is not None:
            raise InputError("give star_temperature or star_spectrum, but not both")
        scalars = {
            "ozone": ozone,
            "opaque_height": opaque_height,
            "star_radius": star_radius,
            "star_distance": star_distance,
            "star_temperature": star_temperature,
        }
        keywords = {
            name: None if value is None else number(name, value) for name, value in scalars.items()
        } | {
            "aerosol": aerosol,
            "refraction": bool(refraction),
            "star_spectrum": star_spectrum,
            "limb_darkening": None if limb_darkening is None else _list("limb_darkening", limb_darkening),
        }
        is_built_in = isinstance(source, str) and not os.path.splitext(source)[1]
        self._native = _native.Body(source, is_built_in, keywords)
        for notice in self._native.notices():
            warnings.warn(notice, Notice, stacklevel=2)


@dataclass(frozen=True, eq=False)
class Shadow:
    """The light of a profile, as [wavelength, offset], or of a grid, as [wavelength, offset, distance]."""

    fraction: Floats
    #: The standard error of `fraction`, if photons were traced.
    error: Floats | None
    wavelengths: NDArray[np.float64]
    #: From the shadow's axis.
    offsets: NDArray[np.float64]
    #: Behind the body's centre.
    distances: NDArray[np.float64]


def profile(
    distance: float,
    wavelengths: ArrayLike = (450, 550, 650),
    *,
    body: Body | FilePath = "earth",
    scattering: bool = True,
    paths: int | None = None,
    photons: float | None = None,
    seed: int | None = None,
    device: Selector = "auto",
    progress: Progress | None = None,
) -> Shadow:
    """The light across the shadow, `distance` behind the body's centre.

    Args:
        scattering: Whether scattered light is followed into the shadow.
        paths: The number of paths from each point at which scattered light is gathered.
        photons: Traces this many photons, over all wavelengths, instead of gathering.
        seed: The photons' random seed.
        device: As for `Scene.render`.
        progress: As for `Scene.render`.
    """
    screens = _native_body(body).profile(number("distance", distance))
    return _compute(screens, (), wavelengths, scattering, paths, photons, seed, device, progress)


def grid(
    size: tuple[int, int] = (1024, 1024),
    wavelengths: ArrayLike = (450, 550, 650),
    *,
    extent: tuple[float, float] | None = None,
    body: Body | FilePath = "earth",
    scattering: bool = True,
    paths: int | None = None,
    photons: float | None = None,
    seed: int | None = None,
    device: Selector = "auto",
    progress: Progress | None = None,
) -> Shadow:
    """The light throughout the shadow, at `size[0]` distances by `size[1]` offsets.

    `extent` is a length and a radius, by default 8 umbra lengths by 4 radii. The rest is as for `profile`.
    """
    width, height = pair("size", size)
    lengths = None if extent is None else _list("extent", numbers("extent", extent, (2,)))
    screens = _native_body(body).grid(width, height, lengths)
    return _compute(screens, (width,), wavelengths, scattering, paths, photons, seed, device, progress)


def _native_body(body: Body | FilePath) -> _native.Body:
    return (body if isinstance(body, Body) else Body(body))._native


def _compute(
    screens: _native.Screens,
    columns: tuple[int, ...],
    wavelengths: ArrayLike,
    scattering: bool,
    paths: int | None,
    photons: float | None,
    seed: int | None,
    device: Selector,
    progress: Progress | None,
) -> Shadow:
    if photons is None and seed is not None:
        raise InputError("seed applies only with photons")
    if photons is not None and paths is not None:
        raise InputError("paths does not apply with photons")
    nm = _list("wavelengths", wavelengths)
    method = (
        None if paths is None else integer("paths", paths),
        None if photons is None else integer("photons", photons, 1, 10**15),
        integer("seed", seed or 0),
    )
    fraction, error = screens.compute(nm, method, bool(scattering), open_device(device), progress)
    shape = (len(nm), -1, *columns)
    return Shadow(
        fraction=np.asarray(fraction).reshape(shape),
        error=None if error is None else np.asarray(error).reshape(shape),
        wavelengths=np.array(nm),
        offsets=np.array(screens.offsets()),
        distances=np.array(screens.distances()),
    )
