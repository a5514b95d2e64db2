"""A connection that cannot be opened need not mean that the route has failed."""

import asyncio
import errno
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from trimtab.kube.client import Client
from trimtab.kube.errors import UnreachableError
from trimtab.kube.route import Call
from trimtab.system import listeners


@pytest.mark.parametrize("fault", ["timeout", "no descriptor"])
async def test_a_failure_to_connect_ends_no_other_watch(monkeypatch, fault):
    ending = asyncio.Event()

    async def watch(request):
        await (response := web.StreamResponse()).prepare(request)
        await ending.wait()
        await response.write(b"news")
        return response

    app, sock = web.Application(), listeners.bind("127.0.0.1:0", "test")
    app.router.add_get("/watch", watch)
    listener = await listeners.serve(app, sock)
    access = SimpleNamespace(
        server=f"http://127.0.0.1:{sock.getsockname()[1]}",
        server_name=None,
        tls=False,
        proxies=SimpleNamespace(for_url=lambda _url: None),
        impersonation=(),
        headers=(),
    )
    client = Client(SimpleNamespace(access=access, current=lambda: access, close=ending.wait))
    call = Call("GET", "/watch", watch_timeout=60)

    async def fail(_connector, request, *_args):
        if fault == "no descriptor":
            raise aiohttp.ClientConnectorError(request.connection_key, OSError(errno.EMFILE, ""))
        client._route.connections_made += 1  # another gets through meanwhile
        raise TimeoutError

    async with client.exchange(call) as response:
        monkeypatch.setattr(aiohttp.TCPConnector, "_create_connection", fail)
        with pytest.raises(UnreachableError):
            await client.get("/other")
        ending.set()
        assert await response.read() == b"news"
    await client.close()
    await listener.close()
