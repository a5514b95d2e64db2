# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Chooses the proxy for a URL as Go does, which differs from Python on ports and networks."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from .._rules.errors import InputError

_LOOPBACK = "localhost,127.0.0.0/8,::1"


@dataclass(frozen=True)
class Proxies:
    http: str = ""
    https: str = ""
    exempt: str = ""
    """In the form of NO_PROXY."""
    origin: str = ""
    """Where the proxy was named, for messages: its URL may hold a password."""

    def for_url(self, url: str) -> str | None:
        parts = urlsplit(url)
        proxy, port = (self.https, 443) if parts.scheme == "https" else (self.http, 80)
        host, rules = parts.hostname or "", self.exempt.lower().split(",")
        if not proxy or any(_exempts(rule.strip(), host, parts.port or port) for rule in rules):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        with suppress(ValueError):
            parts = urlsplit(proxy)
            known = parts.scheme in ("http", "https", "socks5", "socks5h")
            if known and parts.hostname and parts.port != 0:
                return proxy
        raise InputError(f"{self.origin} is not an http, https or socks5 URL")


def choose(proxy_url: str, exempt: str, environment: Mapping[str, str]) -> Proxies:
    """A `proxy-url` is for every host that is not `exempt`. Without it the environment decides."""

    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    if proxy_url:
        return Proxies(proxy_url, proxy_url, exempt, "the proxy-url")
    exempt = ",".join((_LOOPBACK, variable("NO_PROXY"), exempt))
    origin = "HTTPS_PROXY or HTTP_PROXY"
    return Proxies(variable("HTTP_PROXY"), variable("HTTPS_PROXY"), exempt, origin)


def _exempts(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    name, colon, only_port = rule.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):
        name, only_port = rule, ""
    if not name or only_port not in ("", str(port)):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        suffix = name[1:] if name.startswith("*.") else name
        return host == suffix or host.endswith(suffix if suffix[0] == "." else f".{suffix}")
    with suppress(ValueError):
        network = ipaddress.ip_network(name.strip("[]"), strict=False)
        return (getattr(address, "ipv4_mapped", None) or address) in network
    return False
