# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""urllib3's connections for an `Access`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from .._rules.errors import InputError
from .access import Access, basic

with suppress(ImportError):  # connect() reports its absence.
    import urllib3


def pool_for(access: Access, size: int = 1, proxy_headers: Mapping[str, str] | None = None) -> Any:
    options: dict[str, Any] = {"maxsize": size}
    if access.server.startswith("https:"):
        options.update(ssl_context=access.tls, cert_reqs=access.tls.verify_mode)
        if urllib3.__version__.startswith("1."):  # type: ignore[attr-defined]
            # It cannot hand OpenSSL an IP address to check. Told this, it checks the name itself.
            access.tls.check_hostname = False
        if access.server_name:
            options["server_hostname"] = access.server_name
    if not (url := access.proxies.for_url(access.server)):
        return urllib3.PoolManager(**options)
    proxy, headers = urlsplit(url), dict(proxy_headers or {})
    if proxy.scheme.startswith("socks5"):
        try:
            from urllib3.contrib.socks import SOCKSProxyManager
        except ImportError:
            raise InputError(
                f"{access.proxies.origin} is a SOCKS proxy, which needs the Python package PySocks"
            ) from None
        # As in Go, the proxy looks the name up.
        return SOCKSProxyManager(proxy._replace(scheme="socks5h").geturl(), **options)
    if proxy.username:
        login = basic(unquote(proxy.username), unquote(proxy.password or ""))
        headers.setdefault("proxy-authorization", login)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = access.tls
    address = f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"
    return urllib3.ProxyManager(address, proxy_headers=headers, **options)
