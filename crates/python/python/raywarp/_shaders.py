"""WGSL, GLSL and SPIR-V with recursion and unbounded run time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import FilePath, Progress, integer, integers, numbers, pair
from ._device import Selector, open_device
from .errors import InputError

Binding = TypeVar("Binding", bound=str | int)


class Cycle(NamedTuple):
    """A set of mutually recursive functions, and how it was lowered."""

    functions: list[str]
    line: int
    #: Such as "a loop" or "a stack machine".
    became: str
    frame_bytes: int
    #: The maximum recursion depth, if constants prove a bound.
    depth: int | None


class Suspension(NamedTuple):
    """The storage buffer of a suspended shader.

    Bind it zeroed, and repeat the dispatch until its second word is zero. Its first word is not zero
    after a failure.
    """

    #: Its group and binding.
    binding: tuple[int, int]
    header_bytes: int
    #: What it needs for each invocation that is under way at once.
    thread_bytes: int
    workgroup_size: int

    def size(self, threads: int = 65536) -> int:
        """Its bytes, for this many invocations under way at once."""
        groups = -(-integer("threads", threads, 1) // self.workgroup_size)
        return self.header_bytes + groups * self.workgroup_size * self.thread_bytes


@dataclass(frozen=True)
class Lowered:
    """A shader without recursion."""

    #: The content of its file.
    code: bytes
    cycles: list[Cycle]
    #: The group and binding of a zeroed storage buffer of 16 words, if the host must bind one. Its first word
    #: is not zero after a stack has overflowed.
    status: tuple[int, int] | None
    #: Further requirements on the host program.
    notes: list[str]
    #: What the host must do, if the shader is suspended.
    suspension: Suspension | None = None

    @property
    def text(self) -> str:
        """The code, in any format but SPIR-V."""
        return self.code.decode()


class Shader:
    """A shader that has been read and checked."""

    def __init__(
        self,
        source: str | bytes,
        language: Literal["wgsl", "glsl", "comp", "vert", "frag"] = "wgsl",
        *,
        defines: Mapping[str, str | float] | None = None,
        include: Sequence[FilePath] = (),
    ) -> None:
        """Reads the text of a shader, or the bytes of SPIR-V.

        Args:
            language: The extension that the text's file would have.
            defines: Macros for GLSL, as by `-D`.
            include: The folders in which GLSL's `#include` looks, as by `-I`.
        """
        if not isinstance(source, bytes):
            self._native = _native.Shader(source, language, _defines(defines), include)
        elif defines or include:
            raise InputError("only GLSL has macros and includes")
        else:
            self._native = _native.Shader.from_spirv(source)

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        defines: Mapping[str, str | float] | None = None,
        include: Sequence[FilePath] = (),
    ) -> Self:
        """Reads a file, in the language of its extension. The other arguments are those of `Shader`."""
        shader = cls.__new__(cls)
        shader._native = _native.Shader.load(path, _defines(defines), include)
        return shader

    def lower(
        self,
        to: Literal["spv", "wgsl", "glsl", "comp", "vert", "frag", "metal", "hlsl"],
        *,
        max_depth: int = 64,
        status: tuple[int, int] | None = None,
        entry: str | None = None,
        values: Mapping[str, ArrayLike] | None = None,
        suspend: bool = False,
        fragment: FilePath | None = None,
    ) -> Lowered:
        """Removes the recursion, for your own host, as `raywarp lower` does. `values` are for overrides."""
        binding = None if status is None else pair("status", status)
        stacks = (integer("max_depth", max_depth, 1), binding, suspend)
        code, cycles, status, notes, suspension = self._native.lower(
            to, stacks, entry, _settings(values), fragment
        )
        protocol = None if suspension is None else Suspension(*suspension)
        return Lowered(code, [Cycle(*cycle) for cycle in cycles], status, notes, protocol)

    def run(
        self,
        threads: int | tuple[int, ...],
        buffers: Mapping[Binding, NDArray[Any]],
        *,
        values: Mapping[str, ArrayLike] | None = None,
        entry: str | None = None,
        device: Selector = "auto",
        progress: Progress | None = None,
    ) -> dict[Binding, NDArray[Any]]:
        """Runs a compute shader on copies of `buffers`, and returns those, with the same types and shapes.

        Args:
            threads: A number of invocations, or a grid along x, y and z.
            buffers: Arrays of 32-bit numbers or records, by name, binding in group 0, or "GROUP:BINDING".
                An image has the shape (height, width, channels).
            values: Uniforms, push constants and overrides, or members of them such as "camera.origin".
                Numbers go in the order of `numpy.ravel`, and a shader lists a matrix by columns. For a
                texture, a text such as "nearest,clamp" says how it is sampled.
            entry: The entry point, if there are several.
            device: As for `Scene.render`.
            progress: As for `Scene.render`.
        """
        counts = integers("threads", threads, (), (1,), (2,), (3,)).ravel().tolist()
        arrays = {name: _contiguous(name, array) for name, array in buffers.items()}
        words = [
            (
                str(name),
                repr(np.lib.format.dtype_to_descr(array.dtype)),
                array.shape,
                np.frombuffer(array, np.uint32),
            )
            for name, array in arrays.items()
        ]
        results = self._native.run(counts, words, _settings(values), entry, open_device(device), progress)
        pairs = zip(arrays.items(), results, strict=True)
        return {
            name: np.asarray(result).view(array.dtype).reshape(array.shape) for (name, array), result in pairs
        }


def _defines(defines: Mapping[str, str | float] | None) -> list[tuple[str, str]]:
    return [
        (name, str(int(value) if isinstance(value, bool) else value))
        for name, value in (defines or {}).items()
    ]


def _settings(values: Mapping[str, ArrayLike] | None) -> list[tuple[str, str]]:
    def text(name: str, value: ArrayLike) -> str:
        if isinstance(value, str):
            return value
        array = numbers(name, value, (), ("n",), ("n", "m"), ("n", "m", "k"))
        # A whole number must be written as one, since its type in the shader may be an integer.
        return ",".join(f"{item:.17g}" for item in array.ravel().tolist())

    return [(name, text(name, value)) for name, value in (values or {}).items()]


def _is_words(dtype: np.dtype[Any]) -> bool:
    if dtype.fields:
        return dtype.itemsize % 4 == 0 and all(_is_words(field[0].base) for field in dtype.fields.values())
    return dtype.kind in "fiu" and dtype.itemsize == 4 or dtype.kind == "V" and dtype.itemsize % 4 == 0


def _contiguous(name: object, value: NDArray[Any]) -> NDArray[Any]:
    """No type is converted: the bytes are bound as they are, and only the caller knows their meaning."""
    array = np.asarray(value)
    if not _is_words(array.dtype) or array.size == 0:
        raise InputError(
            f"the buffer {name!r} holds {array.size} of {array.dtype}, but a shader takes one or more "
            "32-bit numbers: give it the shader's own type, which is numpy.float32, uint32 or int32"
        )
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
