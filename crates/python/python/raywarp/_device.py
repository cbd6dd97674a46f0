"""Listing and opening devices."""

import warnings
from typing import NamedTuple, TypeAlias

from . import _native
from .errors import Notice

#: "auto", "cpu", "gpu", or an index or part of a name in `devices()`.
Selector: TypeAlias = str | int


class DeviceInfo(NamedTuple):
    """A device, as `raywarp devices` lists it."""

    name: str
    kind: str
    details: str


def devices() -> list[DeviceInfo]:
    """Every device of this machine, the best first."""
    return [DeviceInfo(*device) for device in _native.devices()]


_opened: dict[str, _native.Device] = {}


def open_device(selector: Selector) -> _native.Device:
    """The device for `selector`. It stays open, with the kernels that it has compiled, until it fails."""
    device = _opened.get(str(selector))
    if device is None or device.has_failed:
        device = _opened[str(selector)] = _native.Device(str(selector))
        if device.notice:
            warnings.warn(device.notice, Notice, stacklevel=3)
    return device
