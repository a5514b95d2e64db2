"""A listening socket that lets only so many connections in, whoever makes them.

Each one costs a descriptor and a TLS buffer before its caller has proved anything, and runs need
descriptors and memory too.
"""

import socket
from typing import Any

MOST_CONNECTIONS = 80
_SEND_BUFFER = 2**17  # or the kernel would hold megabytes for each client that does not read


class Gate(socket.socket):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=listener.detach())
        self.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._inside: list[socket.socket] = []

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self._inside = [each for each in self._inside if each.fileno() >= 0]
        if len(self._inside) >= MOST_CONNECTIONS:
            connection.close()
            raise ConnectionAbortedError  # which the event loop takes as "nobody there"
        self._inside.append(connection)
        return connection, address
