# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Download a source, and keep it only if it has the checksum that the user expects.

No message shows a URL's credentials or query, or where a redirect led, which is often signed.
"""

from __future__ import annotations

import base64
import hashlib
import http.client
import re
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from .._rules.errors import InputError
from .._rules.limits import FILE_BYTES, FILE_TOO_LARGE

_SILENT_SECONDS = 30
_ALGORITHMS = {64: "sha256", 96: "sha384", 128: "sha512"}
_CHECKSUM = re.compile(r"(?:(?P<algorithm>sha\d+)[:=] ?)?(?P<digest>[0-9a-f]+)")


def is_url(given: str) -> bool:
    return bool(re.match("https?://", given, re.IGNORECASE))


def shown(url: str) -> str:
    """Return a URL without what may be secret."""
    # A password with a bare / or # in it reaches past what a parser takes for the host.
    url = re.sub(r"//[^/?#]*@", "//", url, count=1)
    return re.split("[?#]", re.sub(r"(?s)//.*@", "//...@", url, count=1))[0]


def download(url: str, checksum: str | None, folder: Path, seconds: float) -> Path:
    """Save a URL in `folder`. Its fragment, as in `#sha256=...`, may stand for `checksum`."""
    name = shown(url.strip())
    url, fragment = url.strip().partition("#")[::2]
    if not (checksums := [given for given in (checksum, fragment) if given]):
        raise InputError(
            f"{name}: a URL needs a checksum, so that what is installed is what you reviewed. "
            "Set checksum: sha256:<digest>, or end the URL in #sha256=<digest>"
        )
    expected = [_parsed(given, name) for given in checksums]
    try:
        data = _get(url, seconds)
    except HTTPError as error:
        error.close()
        is_redirect = error.code in range(300, 400)
        cause = "; its redirects loop, or leave HTTP" if is_redirect else ""
        raise InputError(f"{name}: the server answered {error.code}{cause}") from None
    except (ValueError, http.client.InvalidURL):
        raise InputError(f"{name}: not a valid URL; percent-encode special characters") from None
    except (OSError, http.client.HTTPException) as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise InputError(f"{name}: the download failed: {reason}") from None
    for algorithm, digest in expected:
        _compare(data, algorithm, digest, name)
    path = folder / ("download" + "".join(re.findall(r"\.tgz$|\.tar\.gz$", urlsplit(url).path)))
    path.write_bytes(data)
    return path


def verify(path: Path, checksum: str) -> None:
    """Refuse a local file that does not have the checksum."""
    try:
        _compare(path.read_bytes(), *_parsed(checksum, str(path)), str(path))
    except OSError as error:
        raise InputError(f"{path}: its checksum cannot be taken: {error.strerror}") from None


def _parsed(checksum: str, source: str) -> tuple[str, str]:
    parts = _CHECKSUM.fullmatch(checksum.strip().lower())
    algorithm = _ALGORITHMS.get(len(parts["digest"])) if parts else None
    if not parts or not algorithm or parts["algorithm"] not in (None, algorithm):
        raise InputError(
            f"{source}: checksum: expected sha256: and 64 hex digits, or sha384 or sha512 likewise"
        )
    return algorithm, parts["digest"]


def _compare(data: bytes, algorithm: str, digest: str, source: str) -> None:
    if (actual := hashlib.new(algorithm, data).hexdigest()) != digest:
        raise InputError(
            f"{source}: the checksum is {algorithm}:{actual}, not {algorithm}:{digest} as expected"
        )


def _get(url: str, seconds: float) -> bytes:
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0:  # Reading the port checks it.
        raise ValueError
    login, host = parts.netloc.rpartition("@")[::2]
    address = quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~+!$,;'@()*[]")
    opener = urllib.request.OpenerDirector()  # The usual one would follow a redirect to FTP.
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.UnknownHandler(),
        _Redirects(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        _Login(address, login),
    ):
        opener.add_handler(handler)
    opener.addheaders = [("User-Agent", "trimtab")]
    deadline, data = time.monotonic() + seconds, bytearray()
    with opener.open(address, timeout=min(seconds, _SILENT_SECONDS)) as response:
        while len(data) + (response.length or 0) <= FILE_BYTES:
            if not (chunk := response.read1(1 << 20)):
                if response.length:
                    raise OSError("the server stopped before the end of the file")
                return bytes(data)
            if time.monotonic() > deadline:
                raise TimeoutError(f"timed out after {seconds:g} s")
            data += chunk
    raise OSError(FILE_TOO_LARGE)


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: Any, fp: Any, *details: Any, **named: Any) -> Any:
        fp.close()  # Or the redirect's own body would be read, without any limit.
        return super().redirect_request(req, fp, *details, **named)


class _Login(urllib.request.BaseHandler):
    """Sends a URL's credentials to its own scheme, host and port, and to no other."""

    def __init__(self, url: str, login: str) -> None:
        self._origin = urlsplit(url)[:2]
        self._login = unquote(login if not login or ":" in login else f"{login}:")

    def http_request(self, request: Any) -> Any:
        if self._login and urlsplit(request.full_url)[:2] == self._origin:
            token = base64.b64encode(self._login.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        return request

    https_request = http_request
