"""The runner's own credentials, kept fresh as files rotate and plugins' tokens expire.

What a kubeconfig means is the collection's to say. This keeps its blocking work off the loop.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Self

import structlog

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials import loading
from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.access import Access
from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.profile import (
    Profile,
    split_server,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from trimtab.errors import TrimtabError

__all__ = ["Access", "Credentials"]

log = structlog.get_logger(logger_name="credentials")

_RENEW_AHEAD = 60
_LEAST_PERIOD = 5


class Credentials:
    def __init__(self, profile: Profile, access: Access) -> None:
        self.access = access
        self._profile = profile
        self._renewal: asyncio.Task[None] | None = None
        self._note_attempt()

    @classmethod
    async def load(
        cls,
        environment: Mapping[str, str],
        *,
        context: str = "",
        endpoints: Sequence[str] = (),
        pod_first: bool = True,
    ) -> Self:
        """Read KUBECONFIG, else the pod's service account, else `~/.kube/config`."""
        choice = loading.Choice(context=context, pod_first=pod_first)
        try:
            profile = await asyncio.to_thread(loading.load, choice, environment)
            access = await _log_in(profile)
            for endpoint in (access.server, *endpoints):
                _check_endpoint(endpoint, access)
        except InputError as error:
            raise TrimtabError(
                f"Cannot load Kubernetes credentials. {str(error).rstrip('.')}.\n"
                "Set KUBECONFIG, or run in a pod. For a local cluster, see `trimtab sandbox up`."
            ) from None
        return cls(profile, access)

    def current(self) -> Access:
        """Return what there is. Renewal ahead of time goes on behind, so that nothing waits."""
        if time.time() > self._due:
            self._start_renewal()
        return self.access

    async def renew(self, refused: Access) -> None:
        """Look for newer credentials after a 401."""
        if self.access is refused and self._profile.login.is_costly:
            await asyncio.sleep(self._attempted + _LEAST_PERIOD - time.monotonic())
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
            self.access = await _log_in(self._profile)
        except InputError as error:
            log.warning("Could not renew the credentials", error=str(error))
        self._note_attempt()

    def _note_attempt(self) -> None:
        self._attempted, now = time.monotonic(), time.time()
        left = self._profile.expires - now
        self._due = now + max(left - _RENEW_AHEAD, left * 0.8, _LEAST_PERIOD)


async def _log_in(profile: Profile) -> Access:
    try:
        return await asyncio.to_thread(profile.renew)
    except asyncio.CancelledError:
        profile.login.stop()
        raise


def _check_endpoint(endpoint: str, access: Access) -> None:
    if access.server.startswith("https:") and not split_server(endpoint)[0].startswith("https:"):
        raise InputError(f"--api-server={endpoint} must be https: tokens must not travel in clear")
    if (access.proxies.for_url(endpoint) or "").startswith("socks"):
        raise InputError(f"The runner cannot use a SOCKS proxy, and {access.proxies.origin} is one")
