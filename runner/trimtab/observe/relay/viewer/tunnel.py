"""Reaches a port on a pod's loopback through the API server, as `kubectl port-forward` does."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import aiohttp
from multidict import CIMultiDict

from trimtab.kube.credentials import Access
from trimtab.observe.relay.wire import HANG_UP, RelayError

_PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\0"
_OPENING_TIMEOUT = 15


@asynccontextmanager
async def port_forward(access: Access, pod: tuple[str, str], port: int) -> AsyncIterator[str]:
    """Yield a loopback address that leads to the port, for one connection."""
    async with (
        aiohttp.ClientSession() as session,
        await _open(session, access, pod, port) as tunnel,
    ):
        with socket.create_server(("127.0.0.1", 0)) as door:
            door.setblocking(False)
            carrying = asyncio.create_task(_carry(door, tunnel))
            try:
                yield f"127.0.0.1:{door.getsockname()[1]}"
            finally:
                carrying.cancel()
                await asyncio.wait([carrying])


async def _open(
    session: aiohttp.ClientSession, access: Access, pod: tuple[str, str], port: int
) -> aiohttp.ClientWebSocketResponse:
    namespace, name = (quote(part, safe="") for part in pod)
    try:
        async with asyncio.timeout(_OPENING_TIMEOUT):
            return await session.ws_connect(
                f"{access.server}/api/v1/namespaces/{namespace}/pods/{name}/portforward",
                params={"ports": port},
                protocols=[_PROTOCOL],
                timeout=HANG_UP,
                headers=CIMultiDict(access.headers),
                ssl=access.tls,
                server_hostname=access.server_name or None,
                proxy=access.proxies.for_url(access.server),
            )
    except aiohttp.WSServerHandshakeError as error:
        cause = {
            403: "you need the rights to get and create pods/portforward in that namespace",
            404: "there is no such pod",
        }.get(error.status, f"the API server answered {error.status}")
    except (OSError, aiohttp.ClientError) as error:
        cause = str(error) or "no answer in time"
    raise RelayError(f"cannot port-forward to {namespace}/{name}: {cause}")


async def _carry(door: socket.socket, tunnel: aiohttp.ClientWebSocketResponse) -> None:
    loop = asyncio.get_running_loop()
    local, _ = await loop.sock_accept(door)

    async def outward() -> None:
        with suppress(OSError, aiohttp.ClientError):
            while data := await loop.sock_recv(local, 2**16):
                await tunnel.send_bytes(_DATA + data)

    sending, preface = asyncio.create_task(outward()), 2  # a channel opens with the port's number
    try:
        with suppress(OSError):
            async for frame in tunnel:
                if frame.type is aiohttp.WSMsgType.BINARY and frame.data.startswith(_DATA):
                    await loop.sock_sendall(local, frame.data[1 + preface :])
                    preface = 0
    finally:
        sending.cancel()
        await asyncio.wait([sending])
        local.close()
