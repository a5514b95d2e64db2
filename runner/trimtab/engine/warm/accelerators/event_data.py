"""Hands each event's data from the play to the recorder through a socket, and not through a file.

ansible-runner's callback writes that file, and then prints a mark, on which the recorder reads and
removes it. Safe because the same JSON is sent before the same mark, and whatever the socket does
not take at once still goes by file.
"""

import contextlib
import json
import socket
import sys
from types import ModuleType
from typing import Any

from ansible.plugins.loader import PluginLoader

from trimtab.engine.jobs.layout import CALLBACK_FOLDER
from trimtab.engine.patching import around

_CALLBACK = str(CALLBACK_FOLDER / "awx_display.py")
_MAX_BYTES = 2**16


class Handover:
    """The recorder makes one before it forks the play."""

    current: "Handover | None" = None

    def __init__(self) -> None:
        kind = socket.SOCK_DGRAM  # whole messages, or none
        self._receiver, self._sender = socket.socketpair(socket.AF_UNIX, kind)
        self._receiver.setblocking(False)
        self._sender.setblocking(False)
        self._received: dict[str, dict[str, Any]] = {}
        Handover.current = self

    def offer(self, message: bytes) -> bool:
        with contextlib.suppress(OSError):
            return len(message) <= _MAX_BYTES and self._sender.send(message) > 0
        return False

    def complete(self, event: dict[str, Any]) -> dict[str, Any]:
        """Add its data to an event that so far holds what the play printed."""
        uuid = event.get("uuid", "")
        with contextlib.suppress(BlockingIOError):
            while uuid not in self._received:
                data = json.loads(self._receiver.recv(_MAX_BYTES))
                self._received[data["uuid"]] = data
        event.update(self._received.pop(uuid, ()))
        return event


class _DataWriter:
    """Stands where the callback keeps its writer of files."""

    def __init__(self, callback: ModuleType, handover: Handover) -> None:
        self._encoder, self._files = callback.AnsibleJSONEncoderLocal, callback.IsolatedFileWrite()
        self._handover = handover

    def set(self, key: str, data: dict[str, Any]) -> None:
        if not self._handover.offer(json.dumps(data, cls=self._encoder).encode()):
            self._files.set(key, data)


def install() -> None:
    around(PluginLoader, "_load_module_source")(_load)


def _load(original: Any, *args: Any, **options: Any) -> Any:
    module = original(*args, **options)
    if Handover.current and getattr(module, "__file__", None) == _CALLBACK:
        module.event_context.cache = _DataWriter(
            sys.modules[module.CallbackModule.__module__], Handover.current
        )
    return module
