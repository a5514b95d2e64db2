"""The relay's protocol: JSON over a websocket, over TLS to the certificate in the replica's Lease.

The caller sends one `Question`. The replica sends `refused`, or `admitted` and then the stream of
one replica: `started`, `output` and `ended` for each recent run, then `synced`. A follower goes on
to get the same for new runs, with `lost`, `ping` and `gone`. Replicas and commands of different
releases meet here, so both sides ignore fields and types that they do not know.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import aiohttp
from pydantic import BaseModel, Field

from trimtab.model.objects import GVK, Key

Message = dict[str, Any]

PATH = "/v1/runs"
MOST_RUNS = 100
PING_PERIOD = 5
DIAL_TIMEOUT = 5
HANG_UP = aiohttp.ClientWSTimeout(ws_close=0)
"""Closing a websocket waits for no reply: the other side may be frozen."""
_SILENCE = 4 * PING_PERIOD
_LARGEST_MESSAGE = 16 * 2**20


class RelayError(Exception):
    """A replica could not be reached, or would not answer."""


class RefusalError(RelayError):
    """A replica was reached, and said no."""


class UnprovenError(RefusalError):
    """The replica does not see the resource as the caller described it."""


class Question(BaseModel, frozen=True):
    group: str
    version: str
    kind: str
    namespace: str
    name: str
    runs: int = Field(ge=1, le=MOST_RUNS)
    output: bool
    follow: bool

    survey: bool = False
    """The question is about many resources, and goes on as `survey.py` says."""
    uid: str = ""
    replica: str = ""
    """Whose runs are wanted: the one that is asked, or a peer of it."""
    passcode: str = ""
    proof: str = ""
    peer: str = ""
    """Set by a replica that asks for a client, to its own name."""

    @property
    def key(self) -> Key:
        return Key(GVK(self.group, self.version, self.kind), self.namespace, self.name)


class Line:
    """The caller's end of a connection."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def ask(self, question: BaseModel) -> Message:
        try:
            await self._socket.send_str(question.model_dump_json())
        except (OSError, aiohttp.ClientError):
            raise RelayError("the connection was closed") from None
        return await self.receive()

    async def receive(self) -> Message:
        try:
            frame = await self._socket.receive(_SILENCE)
        except TimeoutError:
            raise RelayError(f"it has been silent for {_SILENCE} s") from None
        if frame.type is not aiohttp.WSMsgType.TEXT:
            raise RelayError("the connection was closed")
        try:
            message: Message = json.loads(frame.data)
            refused = message["type"] == "refused"
        except (ValueError, KeyError, TypeError):
            raise RelayError("its answer makes no sense") from None
        if refused:
            error = UnprovenError if message.get("reason") == "unproven" else RefusalError
            raise error(message.get("message"))
        return message


@asynccontextmanager
async def dial(
    address: str, fingerprint: bytes, timeout: float = DIAL_TIMEOUT
) -> AsyncIterator[Line]:
    """Connect. Nothing is sent unless the other side holds the certificate with this hash."""
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession(middlewares=[_stay]))
        try:
            async with asyncio.timeout(timeout):
                socket = await session.ws_connect(
                    f"wss://{address}{PATH}",
                    ssl=aiohttp.Fingerprint(fingerprint),
                    max_msg_size=_LARGEST_MESSAGE,
                    timeout=HANG_UP,
                )
        except TimeoutError:
            raise RelayError(f"no answer from {address} in {timeout:g} s") from None
        except aiohttp.ServerFingerprintMismatch:
            raise RelayError(f"something else listens on {address}") from None
        except (OSError, ValueError, aiohttp.ClientError) as error:
            refused = isinstance(getattr(error, "os_error", None), ConnectionRefusedError)
            cause = "connection refused" if refused else error
            raise RelayError(f"cannot connect to {address}: {cause}") from None
        yield Line(await stack.enter_async_context(socket))


async def _stay(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    # `ws_connect` would follow a redirect, away from the pinned certificate.
    response = await send(request)
    if response.status != 101:
        response.close()
        raise aiohttp.ClientError(f"it answered {response.status}")
    return response
