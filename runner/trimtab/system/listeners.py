"""Listening sockets, and HTTP servers that no client can keep from closing."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import structlog
from aiohttp import web

from trimtab.errors import TrimtabError

log = structlog.get_logger(logger_name="operator")


def _port_of(address: str) -> int | None:
    port = address.rpartition(":")[2]
    return int(port) if port.isdecimal() and int(port) < 2**16 else None


def bind(address: str, flag: str) -> socket.socket:
    """Listen on Go's `host:port`, where an empty host means every interface."""
    host, port = address.rpartition(":")[0].strip("[]"), _port_of(address)
    if ":" not in address or port is None:
        raise TrimtabError(f"{flag}: {address!r} is not an address. Write :8080 or 127.0.0.1:8080.")
    everywhere = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if everywhere or ":" in host else socket.AF_INET
    try:
        sock = socket.create_server((host, port), family=family, dualstack_ipv6=everywhere)
    except OSError as error:
        raise TrimtabError(f"{flag}: cannot listen on {address}: {error.strerror}.") from None
    log.info("Listening", purpose=flag, host=sock.getsockname()[0], port=sock.getsockname()[1])
    return sock


def reserve(addresses: Iterable[str | int | None]) -> list[socket.socket]:
    """Keep the ports from being handed out as free ones, until `bind` asks for them by number."""
    held = []
    for address in addresses:
        if port := _port_of(str(address)):
            held.append(sock := socket.socket())
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with suppress(OSError):  # `bind` will say why
                sock.bind(("127.0.0.1", port))
    return held


def bind_optional(asked: str | None, usual: str, flag: str) -> socket.socket | None:
    """Listen where the user asked, or try the usual place. `0` and the empty text mean nowhere."""
    if asked is not None:
        return None if asked in ("", "0") else bind(asked, flag)
    try:
        return bind(usual, flag)
    except TrimtabError as error:
        log.warning("Going on without a listener whose usual port is taken", error=str(error))
        return None


class Listener:
    def __init__(self, runner: web.AppRunner) -> None:
        self._runner = runner
        self._taken_up: set[socket.socket] = set()
        self._greetings: set[asyncio.Task[None]] = set()

    def take_up(self, sock: socket.socket, tls: Callable[[], ssl.SSLContext] | None = None) -> None:
        """Serve a socket that passes from one process to another, and that none may close."""
        sock.setblocking(False)
        self._taken_up.add(sock)
        asyncio.get_running_loop().add_reader(sock, self._accept, sock, tls)

    def put_down(self, sock: socket.socket) -> None:
        self._taken_up.discard(sock)
        asyncio.get_running_loop().remove_reader(sock)

    def _accept(self, sock: socket.socket, tls: Callable[[], ssl.SSLContext] | None) -> None:
        async def greet(connection: socket.socket) -> None:
            server = self._runner.server
            assert server
            with suppress(OSError):  # the client has left, or does not trust us
                await asyncio.get_running_loop().connect_accepted_socket(
                    server, connection, ssl=tls() if tls else None
                )

        with suppress(OSError):
            self._greetings.add(greeting := asyncio.create_task(greet(sock.accept()[0])))
            greeting.add_done_callback(self._greetings.discard)

    async def close(self) -> None:
        for sock in list(self._taken_up):
            self.put_down(sock)
        for greeting in self._greetings:
            greeting.cancel()
        for connection in self._runner.server.connections if self._runner.server else ():
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()


async def serve(
    app: web.Application,
    sock: socket.socket | None,
    tls: ssl.SSLContext | None = None,
    **limits: Any,
) -> Listener:
    runner = web.AppRunner(
        app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1, **limits
    )
    await runner.setup()
    if sock:
        await web.SockSite(runner, sock, ssl_context=tls).start()
    return Listener(runner)


def bearer_token(request: web.BaseRequest) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
