# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables whose values HAProxy or its controller would refuse, or silently pass over."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ..._rules.times import parse_duration
from .releases import Feature, has

Check = Callable[[str], object]
"""It raises ValueError for a bad value."""

_PROFILES = ("modern", "intermediate", "old")
# The image's OpenSSL may know these although the one here does not.
_EXCHANGE = "((ECDHE?|DHE|EDH)-(RSA|ECDSA|DSS)-)?"
_OPTIONAL_CIPHERS = re.compile(
    _EXCHANGE + r"(DES-CBC3-SHA|(CAMELLIA|ARIA)(128|256)(-GCM)?-SHA(256|384)?|AES(128|256)-CCM8?)"
    r"|3DES|(CAMELLIA|ARIA)(128|256|GCM)?|AESCCM8?|PROFILE=SYSTEM|k?(DHE|EDH)"
    r"|DHE-(RSA|DSS)-(AES128-GCM-SHA256|AES256-GCM-SHA384|AES(128|256)-SHA(256)?|CHACHA20-POLY1305)"
)
_LEGACY_CIPHERS = re.compile(_EXCHANGE + "(RC4|SEED|IDEA)(-CBC)?(-SHA|-MD5)?")
_SUITES = (
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_AES_128_CCM_SHA256",
    "TLS_AES_128_CCM_8_SHA256",
)
_VERSIONS = ("SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2", "TLSv1.3")
_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_LARGEST = 2**31 - 1


def problems(env: Mapping[str, str], image: str) -> Iterator[str]:
    checks = _CHECKS | {"ROUTER_CIPHERS": partial(_ciphers, image)}
    if has(image, Feature.CIPHER_SUITES):
        checks["ROUTER_CIPHERSUITES"] = _suites
    if has(image, Feature.TLS_VERSIONS):
        checks |= dict.fromkeys(("SSL_MIN_VERSION", "SSL_MAX_VERSION"), _one_of(*_VERSIONS))
        yield from _version_range(env)
    if "ROUTER_SYSLOG_ADDRESS" in env:
        checks |= _SYSLOG_CHECKS
    for name, value in env.items():
        if name in checks and "$(" not in value:  # The kubelet expands $(OTHER).
            try:
                checks[name](value)
            except ValueError as error:
                yield f"{name}: {error}"


def doubts(env: Mapping[str, str], image: str) -> Iterator[str]:
    """OpenSSL passes over a name that it does not know, as long as another selects something."""
    if (ciphers := env.get("ROUTER_CIPHERS", "old")) not in _PROFILES and "$(" not in ciphers:
        names = re.findall(r"(?<![^:,])[A-Za-z][-\w]+(?![^:,])", _word(ciphers))
        if unknown := [n for n in names if n not in _SUITES and not _selects_a_cipher(n, image)]:
            yield f"ROUTER_CIPHERS: HAProxy will pass over {', '.join(unknown)}: no such cipher"


def is_true(env: Mapping[str, str], name: str) -> bool:
    """As Go reads it: `yes` and `on` are false."""
    return env.get(name) in ("1", "t", "T", "true", "True", "TRUE")


def _word(value: str) -> str:
    """Return what HAProxy reads where the template pastes a value."""
    word = value.strip()
    if re.fullmatch("""'[^']*'|"[^"]*\"""", word):
        return word[1:-1]
    if re.search(r"\s", word):
        raise ValueError(f"{value!r} has white space in it, which HAProxy cannot read there")
    return word


def _ciphers(image: str, value: str) -> None:
    if value not in _PROFILES and not _selects_a_cipher(_word(value), image):
        hint = " The suites of TLS 1.3 belong in ROUTER_CIPHERSUITES." if "TLS_" in value else ""
        raise ValueError(
            f"{value!r} selects no cipher.{hint} Use {', '.join(_PROFILES)}, or OpenSSL's names "
            "for TLS 1.2, such as ECDHE-RSA-AES128-GCM-SHA256"
        )


def _selects_a_cipher(ciphers: str, image: str) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).set_ciphers(ciphers)
    except ssl.SSLError:
        known = [_OPTIONAL_CIPHERS] + [_LEGACY_CIPHERS] * (not has(image, Feature.OPENSSL_3))
        terms = [term for term in re.split("[:,]", ciphers) if term[:1].isalnum()]
        wanted = [name for term in terms for name in term.split("+")]
        return any(each.fullmatch(name) for each in known for name in wanted)
    return True


def _suites(value: str) -> None:
    if not set(_word(value).split(":")) & set(_SUITES):
        raise ValueError(f"{value!r} selects no suite of TLS 1.3. Use {':'.join(_SUITES[:3])}")


def _version_range(env: Mapping[str, str]) -> Iterator[str]:
    lowest = env.get("SSL_MIN_VERSION", "TLSv1.2").strip()
    highest = env.get("SSL_MAX_VERSION", "TLSv1.3").strip()
    if {lowest, highest} <= set(_VERSIONS) and (lowest > highest or highest == "SSLv3"):
        yield f"SSL_MIN_VERSION ({lowest}) and SSL_MAX_VERSION ({highest}) leave no version of TLS"


def _one_of(*choices: str) -> Check:
    def check(value: str) -> None:
        if _word(value) not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")

    return check


def _number(lowest: int, highest: int = _LARGEST, *, word: str = "") -> Check:
    def check(value: str) -> None:
        is_number = re.fullmatch("[0-9]{1,10}", value) and lowest <= int(value) <= highest
        if value != word and not is_number:
            also = f", or {word}" if word else ""
            raise ValueError(f"{value!r} is not a whole number from {lowest} to {highest}{also}")

    return check


def _haproxy_time(value: str) -> float:
    if not (match := re.fullmatch(f"([1-9][0-9]*)({'|'.join(_MILLISECONDS)})?", value)):
        raise ValueError(
            f"{value!r} is not a duration for HAProxy: one whole number above 0, and one of the "
            f"units {', '.join(_MILLISECONDS)}"
        )
    return int(match[1]) * _MILLISECONDS[match[2] or "ms"]


def _timeout(value: str) -> None:
    if _haproxy_time(value) > _LARGEST:
        raise ValueError(f"{value!r} is longer than the 24 days that HAProxy can count")


def _interval(value: str) -> None:
    if parse_duration(value) < 1:
        raise ValueError(f"{value!r} is shorter than 1s")


_CHECKS: dict[str, Check] = {
    "ROUTER_CLIENT_FIN_TIMEOUT": _timeout,
    "ROUTER_DEFAULT_CLIENT_TIMEOUT": _timeout,
    "ROUTER_DEFAULT_CONNECT_TIMEOUT": _timeout,
    "ROUTER_DEFAULT_SERVER_FIN_TIMEOUT": _timeout,
    "ROUTER_DEFAULT_SERVER_TIMEOUT": _timeout,
    "ROUTER_DEFAULT_TUNNEL_TIMEOUT": _timeout,
    "ROUTER_INSPECT_DELAY": _timeout,
    "ROUTER_SLOWLORIS_HTTP_KEEPALIVE": _timeout,
    "ROUTER_SLOWLORIS_TIMEOUT": _timeout,
    "ROUTER_BACKEND_CHECK_INTERVAL": _haproxy_time,  # The template clips these two.
    "ROUTER_HARD_STOP_AFTER": _haproxy_time,
    "COMMIT_INTERVAL": _interval,
    "RELOAD_INTERVAL": _interval,
    "ROUTER_GRACEFUL_SHUTDOWN_DELAY": parse_duration,
    "ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL": parse_duration,
    "ROUTER_METRICS_HAPROXY_TIMEOUT": parse_duration,
    "MAX_RELOAD_WAIT_TIME": _number(0),
    "ROUTER_BLUEPRINT_ROUTE_POOL_SIZE": _number(0),
    "ROUTER_BUF_SIZE": _number(1024),
    "ROUTER_MAX_CONNECTIONS": _number(0, word="auto"),
    "ROUTER_MAX_DYNAMIC_SERVERS": _number(1),
    "ROUTER_MAX_REWRITE_SIZE": _number(0),
    "ROUTER_MAX_SHUTDOWN_TIMEOUT": _number(0),
    "ROUTER_METRICS_HAPROXY_SERVER_THRESHOLD": _number(0),
    "ROUTER_THREADS": _number(1, 64),
    "ROUTER_METRICS_TLS_MIN_VERSION": _one_of(*(f"VersionTLS1{minor}" for minor in range(4))),
    "ROUTER_MUTUAL_TLS_AUTH": _one_of("none", "optional", "required"),
}
_SYSLOG_CHECKS: dict[str, Check] = {
    "ROUTER_LOG_LEVEL": _one_of(
        "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"
    ),
    "ROUTER_LOG_MAX_LENGTH": _number(80, 65535),
}
