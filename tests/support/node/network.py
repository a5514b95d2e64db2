"""Reaches into the node's network namespace without adding a link or a route to the machine."""

import ctypes
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_CLONE_NEWNET = 0x40000000


class Network:
    def __init__(self, pid):
        self._listeners = []
        # A socket belongs for life to the namespace of the thread that made it.
        self._inside = ThreadPoolExecutor(1, initializer=_enter, initargs=(pid,))

    def connect(self, address, port, timeout=30):
        connection = self._inside.submit(socket.socket).result()
        try:
            connection.settimeout(timeout)
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def forward(self, address, port):
        """Return a port on the machine's loopback that leads to this one in the node."""
        listener = socket.create_server(("127.0.0.1", 0))
        self._listeners.append(listener)
        _in_background(self._accept, listener, address, port)
        return listener.getsockname()[1]

    def close(self):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)  # wakes its thread
            listener.close()
        self._inside.shutdown()

    def _accept(self, listener, address, port):
        with suppress(OSError):
            while True:
                _in_background(self._relay, listener.accept()[0], address, port)

    def _relay(self, outside, address, port):
        with suppress(OSError, RuntimeError), outside, self.connect(address, port) as inside:
            inside.settimeout(None)
            replies = _in_background(_copy, inside, outside)
            _copy(outside, inside)
            replies.join()


def _enter(pid):
    descriptor = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot enter the node's network namespace")
    finally:
        os.close(descriptor)


def _copy(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
