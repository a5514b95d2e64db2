"""The two ways into the proxy, each on loopback and each with the run's credential.

Programs such as kubectl send a token only over TLS, and older ones drop a path from the server's
URL. Modules take a `ca_cert` from the task or the environment, meant for another server, in place
of ours. So programs get TLS and a token, and modules plain HTTP with the credential as the path.
A task that names a host of its own thereby drops the credential too.
"""

import base64

from aiohttp import web
from yarl import URL

from trimtab.engine.interface import Api
from trimtab.system import listeners
from trimtab.system.certificates import issue, new_authority

_MAX_LINE = 2**20  # exec carries its command in the URL


class Entrances:
    def __init__(self, port: int) -> None:
        self._authority = new_authority("trimtab-proxy")
        self._secure = listeners.bind(f"127.0.0.1:{port}", "--proxy-port")
        self._plain = listeners.bind("127.0.0.1:0", "API proxy for modules")
        self._urls = [f"127.0.0.1:{sock.getsockname()[1]}" for sock in (self._secure, self._plain)]

    async def open(self, app: web.Application) -> listeners.Listener:
        tls = issue(self._authority, "trimtab-proxy", hosts=["127.0.0.1"]).server_context()
        listener = await listeners.serve(app, self._secure, tls, max_line_size=_MAX_LINE)
        await listener.serve_also(self._plain)
        return listener

    def for_run(self, token: str) -> Api:
        secure, plain = self._urls
        authority = base64.b64encode(self._authority.certificate_pem).decode()
        return Api(f"http://{plain}/{token}", f"https://{secure}", authority, token)


def credential_of(request: web.Request) -> tuple[str, web.Request]:
    """Return the token, and the request as the API server is to get it."""
    if request.secure:
        return listeners.bearer_token(request), request
    token, _, rest = request.raw_path.removeprefix("/").partition("/")
    return token, request.clone(rel_url=URL(f"/{rest.lstrip('/')}", encoded=True))
