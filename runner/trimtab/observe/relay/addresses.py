"""Where this replica listens, and what it tells others about how to get there."""

import asyncio
import base64
import ipaddress
import json
import socket
from contextlib import suppress

import structlog

from trimtab.errors import TrimtabError
from trimtab.observe.relay.gate import Gate
from trimtab.system import listeners

log = structlog.get_logger(logger_name="relay")

_FLAG = "--relay-bind-address"


def listen(asked: str | None) -> socket.socket:
    try:
        sock = listeners.bind(asked or "127.0.0.1:0", _FLAG)
    except TrimtabError as error:
        log.error("Peers cannot reach this replica; listening on loopback", error=str(error))
        sock = listeners.bind("127.0.0.1:0", _FLAG)
    return Gate(sock)


async def advertised(asked: str, sock: socket.socket) -> str:
    """Return `host:port`. What was not asked for is taken from the listener."""
    host, port = sock.getsockname()[:2]
    if not asked and ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
        with suppress(OSError):  # in a pod, /etc/hosts gives the pod's address
            host = (await asyncio.get_running_loop().getaddrinfo(host, port))[0][4][0]
    return with_port(asked or host, port)


def with_port(address: str, port: int) -> str:
    with suppress(ValueError):
        return f"[{ipaddress.IPv6Address(address.strip('[]'))}]:{port}"
    return address if ":" in address else f"{address}:{port}"


def pod_of(authorization: str) -> tuple[str, str] | None:
    """Read the pod from its service account's token, since a host name need not be the pod's."""
    with suppress(IndexError, KeyError, TypeError, ValueError):
        claims = json.loads(base64.urlsafe_b64decode(authorization.split(".")[1] + "=="))
        return claims["kubernetes.io"]["namespace"], claims["kubernetes.io"]["pod"]["name"]
    return None
