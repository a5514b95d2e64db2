"""Files and terminals that processes of one run share by forking."""

import io
import os
import pty
import sys
import tempfile
import termios
from typing import TextIO, cast

_UNBUFFERED = getattr(sys.stdout, "write_through", False)  # PYTHONUNBUFFERED is set


def anonymous_file(purpose: str) -> int:
    """Open a file that has no name, and on Linux needs no room on a disk."""
    if sys.platform == "linux":
        return os.memfd_create(purpose)
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def read_all(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def reopen_standard_streams() -> None:
    """Set up `sys.stdin` and the others as Python would, had it started with these descriptors."""

    def reopen(number: int, mode: str, errors: str) -> TextIO:
        if number and _UNBUFFERED:
            raw = io.FileIO(number, mode, closefd=False)
            return io.TextIOWrapper(raw, "utf-8", errors, write_through=True)
        buffering = 1 if number == 2 else -1
        return cast(TextIO, os.fdopen(number, mode, buffering, "utf-8", errors, closefd=False))

    sys.stdin = reopen(0, "r", "surrogateescape")
    sys.stdout = reopen(1, "w", "surrogateescape")
    sys.stderr = reopen(2, "w", "backslashreplace")


def open_terminal() -> tuple[int, int]:
    """Open a terminal like the one that ansible-runner gives a play: (our end, the play's end)."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    return ours, theirs
