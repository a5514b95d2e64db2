# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Proves a router with real requests, since one can be ready, admit Routes, and serve nothing."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from .._kube.client import Client
from .._rules.errors import Error, InputError, RolloutError, UnreachableError, refuse
from .._rules.objects import Object, Ref, dig
from . import manifests
from .examiner import UNKNOWN
from .model import Workload
from .survey import serving_pods

_REQUEST_SECONDS = 10
RELOAD_SECONDS = 10  # A new Route and its endpoints may each wait 5 s for a reload.


@dataclass(frozen=True)
class Answer:
    """`status` is 0 if the router gave none. `reason` then comes from what lies between."""

    status: int
    reason: str
    is_from_api: bool = False

    def __str__(self) -> str:
        return f"{self.status or 'no answer:'} {self.reason}"


def check_verifiable(workload: Workload, namespace: Object, url: str | None) -> None:
    """Refuse a proof that is bound to fail although the router works."""
    program = workload.router.program
    if url and not _address(url):
        raise InputError(f"verify_url: {url!r} is not like http://router.example.com:80")
    if url and program.redirects_http(workload):
        raise InputError("verify_url: this router redirects plain HTTP, so set verify instead")
    obstacles = program.obstacles(workload, namespace, by_url=bool(url))
    refuse([f"verify: {each.reason}. {each.remedy}" for each in obstacles if each.remedy])


def verify(client: Client, workload: Workload, url: str | None, grace: float) -> list[Object]:
    """Request the canary through `url`, or else through each ready pod."""
    router = workload.router
    host, path = manifests.canary_host(router.name, router.namespace), router.program.health_path
    targets: dict[str, Callable[[], Answer]] = {}
    if url:
        targets[url] = partial(_get_directly, url, host, path)
    else:
        listener = canary_listener(workload)
        for pod in map(Ref.of, serving_pods(client, workload.deployment)):
            target = f"pod {pod.name}, port {workload.ports[listener].container}"
            targets[target] = partial(get_via_api, client, workload, pod, listener, host)
    if not targets and workload.deployment["spec"]["replicas"]:
        raise RolloutError("The router has no ready pod to send a request to", diagnoses=[])
    deadline = time.monotonic() + grace + RELOAD_SECONDS
    for target, get in targets.items():
        while (answer := get()).status != 200:
            if answer.is_from_api:  # Not the router's answer, so no reason to roll the router back.
                raise Error(
                    f"The router is ready, but the API server did not pass a request on to "
                    f"{target}: {answer.reason}. Set verify_url to send it directly"
                )
            if time.monotonic() > deadline:
                raise RolloutError(
                    f"The router is ready but does not serve: a request for {host}{path} to "
                    f"{target} got {answer}. {_verdicts(client, workload)}{UNKNOWN}",
                    diagnoses=[],
                )
            time.sleep(0.5)
    return [{"target": target, "host": host, "status": 200} for target in targets]


def canary_listener(workload: Workload) -> str:
    return "https" if workload.router.program.redirects_http(workload) else "http"


def get_via_api(client: Client, workload: Workload, pod: Ref, listener: str, host: str) -> Answer:
    """Use the API server's proxy, which passes the Host header on and needs no way to the node."""
    scheme = "https:" if listener == "https" else ""
    target = replace(pod, name=f"{scheme}{pod.name}:{workload.ports[listener].container}")
    path = client.path(target, "proxy") + workload.router.program.health_path
    try:
        response = client.probe(path, host, _REQUEST_SECONDS)
    except UnreachableError as error:
        return Answer(0, str(error))
    if response.status != 200 and response.data.startswith(b'{"kind":"Status"'):
        return Answer(0, json.loads(response.data).get("message", ""), is_from_api=True)
    return Answer(response.status, response.reason)


def _address(url: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url)
        plain = parts.scheme == "http" and parts.path in ("", "/")
        return (parts.hostname, parts.port or 80) if plain and parts.hostname else None
    except ValueError:
        return None


def _get_directly(url: str, host: str, path: str) -> Answer:
    connection = HTTPConnection(*_address(url) or ("", 0), timeout=_REQUEST_SECONDS)
    try:
        connection.request("GET", path, headers={"Host": host})
        response = connection.getresponse()
        return Answer(response.status, response.reason)
    except (OSError, HTTPException) as error:
        return Answer(0, str(error))
    finally:
        connection.close()


def _verdicts(client: Client, workload: Workload) -> str:
    """Return what routers have written into the canary's status."""
    ref = Ref.of(manifests.canary(workload))
    said = "; ".join(
        f"{ingress.get('routerName')}: {each.get('message') or each.get('reason') or 'admitted'}"
        for ingress in dig(client.get(ref), "status", "ingress", default=())
        for each in ingress.get("conditions") or ()
        if each.get("type") == "Admitted"
    )
    return f"On {ref}, routers say: {said}. " if said else ""
