"""Notes the state that all code in a process shares, and puts it back.

Ordinarily each task has a process of its own and each module a new interpreter, so whatever they
change is thrown away. Wherever the warm engine uses a process twice, a `SharedState` stands in for
that.
"""

import atexit
import contextlib
import locale
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

_LIBRARY_MODULES = (
    "kubernetes.client.api_client",
    "kubernetes.client.configuration",
    "kubernetes.client.rest",
    "kubernetes.config",
    "kubernetes.config.incluster_config",
    "kubernetes.config.kube_config",
    "kubernetes.dynamic.client",
    "ssl",
)
"""Their globals and class attributes decide which server a client reaches, and as whom."""
_SIGNALS = (signal.SIGALRM, signal.SIGCHLD, signal.SIGINT, signal.SIGPIPE, signal.SIGTERM)


class Part(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]
    holds: Callable[[Any], bool]


class SharedState:
    def __init__(self, parts: Iterable[Part]) -> None:
        self._noted = [(part, part.read()) for part in parts]

    def has_changed(self) -> bool:
        return not all(part.holds(value) for part, value in self._noted)

    def restore(self) -> None:
        for part, value in self._noted:
            if not part.holds(value):
                part.write(value)


@contextlib.contextmanager
def undone(parts: Iterable[Part]) -> Iterator[None]:
    shared_state = SharedState(parts)
    try:
        yield
    finally:
        shared_state.restore()


def _value(read: Callable[[], Any], write: Callable[[Any], object]) -> Part:
    return Part(read, write, lambda noted: read() == noted)


def _names_in(owner: object) -> Part:
    """New names do not count: imports and Python's own caches add them."""

    def write(noted: dict[str, Any]) -> None:
        for name, value in noted.items():
            if vars(owner).get(name, noted) is not value:
                setattr(owner, name, value)

    def holds(noted: dict[str, Any]) -> bool:
        return vars(owner) == noted or noted.items() <= vars(owner).items()  # the first is faster

    return Part(lambda: vars(owner).copy(), write, holds)


def _handler_of(number: int) -> Part:
    return _value(lambda: signal.getsignal(number), lambda handler: signal.signal(number, handler))


def _environment() -> dict[bytes, bytes]:
    return dict(vars(os.environ)["_data"])  # decoding it for each module took 2% of a run


def _set_environment(variables: dict[bytes, bytes]) -> None:
    present = _environment()
    for name in present.keys() - variables.keys():
        del os.environb[name]
    os.environb.update(variables.items() - present.items())


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _set_search_path(folders: list[str]) -> None:
    sys.path[:] = folders


LIBRARIES: list[Part] = []
"""Filled by `note_start`."""

_INTERPRETER = (
    _value(socket.getdefaulttimeout, socket.setdefaulttimeout),
    _value(lambda: locale.setlocale(locale.LC_ALL), lambda to: locale.setlocale(locale.LC_ALL, to)),
)
_PROCESS = (
    _value(_environment, _set_environment),
    _value(os.getcwd, os.chdir),
    _value(_umask, os.umask),
    *map(_handler_of, _SIGNALS),
)
# Only ever set back for a module: a library that extends it when it is imported needs that to last.
_SEARCH_PATH = _value(lambda: list(sys.path), _set_search_path)

_start = SharedState(())


def note_start() -> None:
    """Call it once the fork server has imported the libraries, and before anything uses them."""
    global _start
    for module in filter(None, map(sys.modules.get, _LIBRARY_MODULES)):
        classes = (each for each in vars(module).values() if isinstance(each, type))
        own = [each for each in classes if each.__module__ == module.__name__]
        LIBRARIES.extend(map(_names_in, (module, *own)))
    _start = SharedState((*LIBRARIES, *_INTERPRETER, _SEARCH_PATH))


def as_new_interpreter() -> None:
    """Drop what a program that this process started would not inherit from it."""
    _start.restore()
    for number in _SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    atexit._clear()
    tempfile.tempdir = None


def everything() -> tuple[Part, ...]:
    return (*LIBRARIES, *_INTERPRETER, *_PROCESS)
