"""The runner's own credentials, kept fresh as token files rotate and plugins' tokens expire."""

import asyncio
import json
import math
import os
import signal
import ssl
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import structlog

from trimtab.errors import TrimtabError
from trimtab.system.files import write_private

log = structlog.get_logger(logger_name="credentials")

_LOAD_TIMEOUT = 60
_TOKEN_FILE_PERIOD = 60
_RENEW_AHEAD = 60
_LEAST_PERIOD = 5


@dataclass(frozen=True, kw_only=True)
class Access:
    server: str
    server_name: str | None
    verify: bool
    authority: str
    certificate: str = field(repr=False)
    """The client's certificate and key, in PEM."""
    authorization: str = field(repr=False)
    proxies: Mapping[str, str | None] = field(repr=False)
    namespace: str = ""
    """The kubeconfig context's namespace."""
    token_file: str | None = None
    expires: float = math.inf

    @cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authority or None)
        # Python 3.13 turns on strict checks that many clusters' CAs fail, though Go accepts them.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if not self.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if self.certificate.strip():
            with tempfile.TemporaryDirectory() as directory:
                context.load_cert_chain(write_private(Path(directory, "pem"), self.certificate))
        return context


class Credentials:
    def __init__(self, access: Access, environment: Mapping[str, str], arguments: list[str]):
        self.access = access
        self._environment, self._arguments = environment, arguments
        self._loaded = time.monotonic()
        self._renewal: asyncio.Task[None] | None = None

    @classmethod
    async def load(
        cls, environment: Mapping[str, str], *, context: str = "", endpoints: Sequence[str] = ()
    ) -> Self:
        """Read KUBECONFIG, else the pod's service account, else `~/.kube/config`."""
        arguments = [context, *endpoints]
        return cls(await _run_loader(environment, arguments), environment, arguments)

    def current(self) -> Access:
        """Return what there is. Renewal ahead of time goes on behind, so that nothing waits."""
        age = time.monotonic() - self._loaded
        if (self.access.token_file and age > _TOKEN_FILE_PERIOD) or (
            age > _LEAST_PERIOD and time.time() > self.access.expires - _RENEW_AHEAD
        ):
            self._start_renewal()
        return self.access

    async def renew(self, refused: Access) -> None:
        """Look for newer credentials after a 401."""
        if self.access is refused and not refused.token_file:
            # The loader is too costly to run for every refusal.
            await asyncio.sleep(self._loaded + _LEAST_PERIOD - time.monotonic())
        if self.access is refused:
            await asyncio.shield(self._start_renewal())

    async def close(self) -> None:
        if self._renewal and self._renewal.cancel():
            await asyncio.wait([self._renewal])

    def _start_renewal(self) -> asyncio.Task[None]:
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(), name="credential renewal")
        return self._renewal

    async def _renew(self) -> None:
        try:
            if self.access.token_file:
                token = (await asyncio.to_thread(Path(self.access.token_file).read_text)).strip()
                renewed = replace(self.access, authorization=f"Bearer {token}")
                renewed = renewed if token else self.access  # caught in the middle of a rewrite
            else:
                renewed = await _run_loader(self._environment, self._arguments)
            if renewed != self.access:
                self.access = renewed
        except (OSError, TrimtabError) as error:
            log.warning("Could not renew the credentials", error=str(error))
        self._loaded = time.monotonic()


async def _run_loader(environment: Mapping[str, str], arguments: list[str]) -> Access:
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        Path(__file__).with_name("credential_loader.py"),
        *arguments,
        env=environment,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(_LOAD_TIMEOUT):
            output, complaint = await process.communicate()
    except BaseException as error:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        if isinstance(error, TimeoutError):
            raise TrimtabError(f"Loading the credentials took over {_LOAD_TIMEOUT} s.") from None
        raise
    if process.returncode:
        raise TrimtabError(
            f"Cannot load Kubernetes credentials: {complaint.decode(errors='replace').strip()}\n"
            "Set KUBECONFIG, or run in a pod. For a local cluster, see `trimtab sandbox up`."
        )
    access = Access(**json.loads(output))
    try:
        _ = access.tls
    except (ssl.SSLError, TypeError) as error:
        raise TrimtabError(f"The kubeconfig holds a bad certificate or key: {error}") from None
    return access
