"""A path tracer, an eclipse photon tracer and a shader compiler, for any GPU or none.

>>> import raywarp
>>> raywarp.Scene.smallpt().render(spp=4, resolution=(32, 24)).shape
(24, 32, 3)
"""

from . import eclipse
from ._device import DeviceInfo, devices
from ._images import save, to_srgb
from ._materials import Diffuse, Glass, Material, Metal, Principled
from ._native import __version__
from ._scene import Camera, Scene
from ._shaders import Cycle, Lowered, Shader, Suspension
from .errors import DeviceError, Error, FileError, InputError, Notice, ShaderError, UnsupportedError

__all__ = [
    "Camera",
    "Cycle",
    "DeviceError",
    "DeviceInfo",
    "Diffuse",
    "Error",
    "FileError",
    "Glass",
    "InputError",
    "Lowered",
    "Material",
    "Metal",
    "Notice",
    "Principled",
    "Scene",
    "Shader",
    "ShaderError",
    "Suspension",
    "UnsupportedError",
    "__version__",
    "devices",
    "eclipse",
    "save",
    "to_srgb",
]
