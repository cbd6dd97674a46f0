"""Exceptions and warnings."""

from pathlib import Path


class Error(Exception):
    """Any failure of raywarp. `path` and `line` say where it is, if it is in a file."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.path = path
        self.line = line


class InputError(Error, ValueError):
    """An argument, or the content of a file, is invalid or exceeds a limit."""


class UnsupportedError(InputError):
    """A file uses a format or a feature that raywarp lacks."""


class ShaderError(InputError):
    """A shader does not compile, or one of its threads failed. The message shows the line."""


class FileError(Error, OSError):
    """A file cannot be found, read or written."""


class DeviceError(Error, RuntimeError):
    """There is no such device, or it failed. The next call reopens it."""


class Notice(UserWarning):
    """What the command line would print as a note or a warning."""
