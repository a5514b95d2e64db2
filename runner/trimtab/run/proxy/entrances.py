"""The two ways into the proxy, each on loopback and each with the run's credential.

Programs such as kubectl send a token only over TLS, and older ones drop a path from the server's
URL. Modules take a `ca_cert` from the task or the environment, meant for another server, in place
of ours. So programs get TLS and a token, and modules plain HTTP with the credential as the path.
A task that names a host of its own thereby drops the credential too.
"""

import base64
import socket
import ssl
from dataclasses import dataclass
from functools import cache

from aiohttp import web
from yarl import URL

from trimtab.engine.interface import Api
from trimtab.run.messages import Order
from trimtab.system import listeners
from trimtab.system.files import present

_MAX_LINE = 2**20  # exec carries its command in the URL


@dataclass(frozen=True)
class Entrances:
    """The sockets are a worker slot's, and listen already."""

    order: Order
    secure: socket.socket
    plain: socket.socket

    @property
    def api(self) -> Api:
        secure, plain = (f"127.0.0.1:{sock.getsockname()[1]}" for sock in (self.secure, self.plain))
        token, authority = self.order.token, base64.b64encode(self.order.authority).decode()
        return Api(f"http://{plain}/{token}", f"https://{secure}", authority, token)

    async def open(self, app: web.Application) -> listeners.Listener:
        @cache  # most runs never need it
        def tls() -> ssl.SSLContext:
            return present(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.order.certificate)

        listener = await listeners.serve(app, None, max_line_size=_MAX_LINE)
        listener.take_up(self.secure, tls)
        listener.take_up(self.plain)
        return listener


def credential_of(request: web.Request) -> tuple[str, web.Request]:
    """Return the token, and the request as the API server is to get it."""
    if request.secure:
        return listeners.bearer_token(request), request
    token, _, rest = request.raw_path.removeprefix("/").partition("/")
    return token, request.clone(rel_url=URL(f"/{rest.lstrip('/')}", encoded=True))
