# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries one task's requests: renews its credentials, and repeats what client-go would repeat."""

from __future__ import annotations

import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http.client import IncompleteRead
from typing import Any
from urllib.parse import urlsplit

from .._credentials.access import Access
from .._credentials.pools import pool_for
from .._credentials.profile import Profile
from .._rules.errors import InputError
from .._rules.retry import REQUEST_SECONDS, Retries

with suppress(ImportError):  # connect() reports its absence.
    import urllib3

PARALLEL_REQUESTS = 8

_CONNECT_SECONDS = 10
_DROPS = (ConnectionError, IncompleteRead, ssl.SSLEOFError, ssl.SSLZeroReturnError)


class Transport:
    """May be used from several threads. Failures to connect are urllib3's, or OSError."""

    def __init__(self, profile: Profile, proxy_headers: Mapping[str, str]) -> None:
        self._profile, self._proxy_headers = profile, proxy_headers
        self._line = _Line(profile.renew(), proxy_headers)
        self._renewals = 0
        self._renewing = threading.Lock()

    @property
    def access(self) -> Access:
        return self._line.access

    def close(self) -> None:
        self._line.close()

    def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        stream: bool = False,
    ) -> Any:
        """Return the last response, whatever its status."""
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=REQUEST_SECONDS)
        retries, may_renew = Retries(), True
        while True:
            line, renewals = self._current()
            try:
                response = line.send(
                    method, target, headers, body=body, timeout=timeout, preload_content=not stream
                )
            except urllib3.exceptions.HTTPError as error:
                if not _is_drop(error) or (delay := retries.after_drop(method)) is None:
                    raise
            else:
                if response.status == 401 and may_renew:
                    may_renew = False
                    delay = None if self._current(refused=renewals)[0] is line else 0
                else:
                    retry_after = response.headers.get("Retry-After")
                    delay = retries.after_answer(response.status, retry_after)
                if delay is None:
                    return response
                response.drain_conn()
            time.sleep(delay)

    def send_once(self, target: str, headers: Mapping[str, str], seconds: float) -> Any:
        return self._current()[0].send("GET", target, headers, timeout=seconds)

    def _current(self, refused: int | None = None) -> tuple[_Line, int]:
        """Threads that were refused the same credentials share one renewal."""
        with self._renewing:
            if refused == self._renewals or time.time() > self._profile.expires:
                self._renew()
            return self._line, self._renewals

    def _renew(self) -> None:
        try:
            access = self._profile.renew()
        except InputError:
            if self._profile.login.is_costly:
                raise
            return  # A certificate and its key are not replaced at the same instant.
        self._renewals += 1
        if access is not self._line.access:
            # The old connections are not closed, since other threads may be using them.
            self._line = _Line(access, self._proxy_headers)


class _Line:
    """The connections that bear one set of credentials."""

    def __init__(self, access: Access, proxy_headers: Mapping[str, str]) -> None:
        self.access = access
        self._pool = pool_for(access, PARALLEL_REQUESTS, proxy_headers)
        # urllib3 1.26 has the class here only.
        self._headers = urllib3.response.HTTPHeaderDict(  # type: ignore[attr-defined]
            {"Accept": "application/json, */*", "User-Agent": "trimtab"}
        )
        for name, value in access.headers:
            # http.client writes Latin-1, and the server reads UTF-8.
            self._headers.add(name, value.encode().decode("latin-1"))
        self._sender, self._base = self._pool, access.server
        if not self._pool.proxy:
            # The manager would parse each URL to find the same connections again, which is a
            # quarter of a request's cost. Only a proxy needs it.
            self._sender = self._pool.connection_from_url(access.server)
            self._base = urlsplit(access.server).path

    def send(self, method: str, target: str, headers: Mapping[str, str], **options: Any) -> Any:
        merged = self._headers.copy()
        merged.update(headers)
        return self._sender.request_encode_url(
            method, self._base + target, headers=merged, retries=False, redirect=False, **options
        )

    def close(self) -> None:
        if self._sender is not self._pool:
            self._sender.close()
        self._pool.clear()


def _is_drop(error: Exception) -> bool:
    return any(isinstance(cause, _DROPS) for cause in error.args)
