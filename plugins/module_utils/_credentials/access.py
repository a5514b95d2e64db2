# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that one request needs to reach the right server as the right user."""

from __future__ import annotations

import base64
import re
import ssl
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from .._rules.errors import InputError
from .proxies import Proxies

Headers = tuple[tuple[str, str], ...]

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True, kw_only=True)
class Access:
    server: str
    """A URL with no slash at its end. It may have a path."""
    server_name: str = ""
    verify: bool = True
    authority: bytes | None = field(default=None, repr=False)
    """The trusted certificates in PEM, or None for those of the system."""
    proxies: Proxies = field(default=Proxies(), repr=False)
    compress: bool = True
    namespace: str = ""
    """That of the context, or of the pod."""
    impersonation: Headers = ()
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    """The client's certificate and key, in PEM."""

    def __post_init__(self) -> None:
        for name, value in self.headers:
            if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
                what = "the token" if name == "Authorization" else f"the value for {name}"
                raise InputError(f"{what} holds a line break or another control character")

    @property
    def headers(self) -> Headers:
        return (
            *([("Authorization", self.authorization)] if self.authorization else []),
            *([] if self.compress else [("Accept-Encoding", "identity")]),
            *self.impersonation,
        )

    @cached_property
    def tls(self) -> ssl.SSLContext:
        # Not create_default_context: from Python 3.13 its strict checks fail many clusters' CAs.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in Go, trust may start at an intermediate, and a common name is no host name.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.hostname_checks_common_name = False
        if not self.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.authority is None:
            context.load_default_certs()
        else:
            _trust(context, self.authority)
        if self.certificate:
            _present(context, self.certificate)
        return context


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _trust(context: ssl.SSLContext, bundle: bytes) -> None:
    # Go skips whatever in a bundle it cannot read.
    for block in _CERTIFICATE.findall(bundle):
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=block.decode())
    if not context.cert_store_stats()["x509"]:
        raise InputError("the certificate-authority holds no certificate in PEM")


def _present(context: ssl.SSLContext, pem: bytes) -> None:
    try:
        with tempfile.NamedTemporaryFile() as file:  # The ssl module reads keys from files only.
            file.write(pem)
            file.flush()
            context.load_cert_chain(file.name, password="")  # or OpenSSL would prompt for one
    except ssl.SSLError as error:
        raise InputError(
            f"the client-certificate and client-key are not a pair in plain PEM: {error}"
        ) from None
    except OSError as error:
        raise InputError(f"cannot hand the client-key to OpenSSL: {error}") from None
