"""Answers `exec` in a kubelet's place, so that a role gets past it. No command is run."""

import asyncio
import contextlib
import ssl
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from aiohttp import web

PORT = 10250
_STDOUT, _STATUS = b"\x01", b"\x03"


@contextlib.contextmanager
def answering(answers: Mapping[str, str], sandbox: Path) -> Iterator[None]:
    """Each command succeeds, and prints the first answer whose key it contains."""

    async def execute(request: web.Request) -> web.WebSocketResponse:
        command = " ".join(request.query.getall("command"))
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        answer = next((text for part, text in answers.items() if part in command), "")
        await socket.send_bytes(_STDOUT + answer.encode())
        await socket.send_bytes(_STATUS + b'{"status": "Success"}')
        await socket.close()
        return socket

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(sandbox / "server.crt", sandbox / "server.key")
    application = web.Application()
    application.router.add_get("/exec/{container:.*}", execute)
    runner, loop = web.AppRunner(application), asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", PORT, ssl_context=tls).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
