"""The socket between the controller and a run's process. No task can reach either end."""

import asyncio
import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any, Self, cast

_LENGTH = struct.Struct("<I")


class Link(asyncio.Protocol):
    """Messages are handled as they are read, and so ahead of a watch event that they precede."""

    def __init__(self, on_message: Callable[[Any], None]) -> None:
        self.closed = asyncio.Event()
        self.sent = asyncio.Event()
        """Set while the other side could read every message so far."""
        self.sent.set()
        self._on_message, self._received = on_message, bytearray()

    @classmethod
    async def over(cls, sock: socket.socket, on_message: Callable[[Any], None]) -> Self:
        link = cls(on_message)
        await asyncio.get_running_loop().create_unix_connection(lambda: link, sock=sock)
        return link

    @property
    def backlog(self) -> int:
        return self._transport.get_write_buffer_size()

    def send(self, message: object) -> None:
        if not self._transport.is_closing():
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._transport.write(_LENGTH.pack(len(data)) + data)

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= _LENGTH.size:
            if len(received) < (end := _LENGTH.size + _LENGTH.unpack_from(received)[0]):
                return
            message = pickle.loads(received[_LENGTH.size : end])
            del received[:end]
            self._on_message(message)

    def pause_writing(self) -> None:
        self.sent.clear()

    def resume_writing(self) -> None:
        self.sent.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        self.sent.set()
