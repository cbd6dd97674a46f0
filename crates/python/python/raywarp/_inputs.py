"""Keeps `save` from replacing a file that a scene of this process has read."""

import os
from collections.abc import Iterable
from pathlib import Path

from ._arguments import FilePath
from .errors import FileError

#: The real paths of the files that scenes have read.
_read: set[str] = set()
#: The real paths that `save` has written. These may be replaced: a program may regenerate its own textures.
_written: set[str] = set()


def note_read(paths: Iterable[FilePath]) -> None:
    _read.update(map(os.path.realpath, paths))


def note_written(path: FilePath) -> None:
    _written.add(os.path.realpath(path))


def protect(path: FilePath) -> None:
    """Raises `FileError` if `path` is any name of a file that a scene has read, and `save` did not write."""
    if os.path.isfile(path) and any(
        os.path.isfile(read) and os.path.samefile(path, read) for read in _read - _written
    ):
        advice = "choose another name, or give replace_input=True"
        raise FileError(f"{Path(path)}: the image would replace a file of a scene; {advice}", Path(path))
