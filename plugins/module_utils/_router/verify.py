# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Proves a router with real requests, since one can be ready, admit Routes, and serve nothing."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from .._kube.client import Client
from .._rules.conditions import condition
from .._rules.errors import Error, InputError, RolloutError, UnreachableError
from .._rules.objects import Object, Ref, dig
from . import labels
from .manifests import CANARY_PATH
from .survey import pods_of
from .workload import Workload

_REQUEST_SECONDS = 10
_RELOAD_SECONDS = 10  # A new Route and its endpoints may each wait 5 s for a reload.

Answer = tuple[int, str]


def check_verifiable(workload: Workload, namespace: Object, url: str | None) -> None:
    """Refuse a proof that is bound to fail although the router works."""
    if url and not _address(url):
        raise InputError(f"verify_url: {url!r} is not like http://router.example.com:80")
    env = workload.env
    if not url and env.get("ROUTER_USE_PROXY_PROTOCOL", "").lower() == "true":
        raise InputError(
            "verify: this router expects the PROXY protocol, so set verify_url to its load balancer"
        )
    shard = labels.parse(env.get("NAMESPACE_LABELS", ""), "namespace_labels")
    name = namespace["metadata"]["name"]
    present = {"kubernetes.io/metadata.name": name, **namespace["metadata"].get("labels", {})}
    if not shard.matches(present):
        raise InputError(
            f"verify: the canary Route is in the namespace {name}, which namespace_labels does "
            "not select. Label that namespace, or leave verify off"
        )


def verify(
    client: Client, workload: Workload, canary: Object, url: str | None, grace: float
) -> list[Object]:
    """Request the canary Route through `url`, or else through each ready pod."""
    host = canary["spec"]["host"]
    targets: dict[str, Callable[[], Answer]] = {}
    if url:
        targets[url] = partial(_get_directly, url, host)
    else:
        port = workload.listeners[0].port
        for pod in pods_of(client, workload.deployment):
            leaving = dig(pod, "metadata", "deletionTimestamp")
            if condition(pod, "Ready").get("status") == "True" and not leaving:
                ref = Ref.of(pod)
                targets[f"pod {ref.name}, port {port}"] = partial(
                    _get_via_api, client, ref, port, host
                )
    if not targets and workload.deployment["spec"]["replicas"]:
        raise RolloutError("The router has no ready pod to send a request to", diagnoses=[])
    deadline = time.monotonic() + grace + _RELOAD_SECONDS
    for target, get in targets.items():
        while (answer := get())[0] != 200:
            if time.monotonic() > deadline:
                raise _failure(client, canary, target, answer)
            time.sleep(0.5)
    return [{"target": target, "host": host, "status": 200} for target in targets]


def _address(url: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url)
        plain = parts.scheme == "http" and parts.path in ("", "/")
        return (parts.hostname, parts.port or 80) if plain and parts.hostname else None
    except ValueError:
        return None


def _get_directly(url: str, host: str) -> Answer:
    connection = HTTPConnection(*_address(url) or ("", 0), timeout=_REQUEST_SECONDS)
    try:
        connection.request("GET", CANARY_PATH, headers={"Host": host})
        response = connection.getresponse()
        return response.status, response.reason
    except (OSError, HTTPException) as error:
        return 0, str(error)
    finally:
        connection.close()


def _get_via_api(client: Client, pod: Ref, port: int, host: str) -> Answer:
    """Use the API server's proxy, which passes the Host header on and needs no way to the node."""
    path = client.path(replace(pod, name=f"{pod.name}:{port}"), "proxy") + CANARY_PATH
    try:
        response = client.probe(path, host, _REQUEST_SECONDS)
    except UnreachableError as error:
        return 0, str(error)
    if response.status != 200 and response.data.startswith(b'{"kind":"Status"'):
        # Not the router's answer, so it is no reason to roll the router back.
        raise Error(
            f"The router is ready, but the API server did not pass a request on to {pod}: "
            f"{json.loads(response.data).get('message')}. Set verify_url to send it directly"
        )
    return response.status, response.reason


def _failure(client: Client, canary: Object, target: str, answer: Answer) -> RolloutError:
    status, reason = answer
    ref = Ref.of(canary)
    verdicts = [
        f"{ingress.get('routerName')}: {each.get('message') or each.get('reason') or 'admitted'}"
        for ingress in dig(client.get(ref), "status", "ingress", default=())
        for each in ingress.get("conditions") or ()
        if each.get("type") == "Admitted"
    ]
    return RolloutError(
        f"The router is ready but does not serve: a request for {canary['spec']['host']}"
        f"{CANARY_PATH} to {target} got {status or 'no answer:'} {reason}. "
        + (f"On {ref}, routers say: {'; '.join(verdicts)}. " if verdicts else "")
        + ("" if verdicts else f"No router has admitted {ref}. ")
        + "Look in the router's log for a failed reload, and check its shard and domain settings",
        diagnoses=[],
    )
