# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which process of a pod binds which port, including ports that its spec does not declare.

A router pod holds two processes, the controller and HAProxy. Its environment and its image's
version decide what each binds. HAProxy sets SO_REUSEPORT, so two of its listeners on one port both
start, and split the traffic without an error: only this analysis can tell.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from .._rules.errors import InputError
from .._rules.objects import Object

HAPROXY = "HAProxy"
CONTROLLER = "the controller"
FALLBACK_STATS_PORT = 1936
_UNIX_SOCKETS_SINCE = (4, 10)


@dataclass(frozen=True)
class Port:
    """An entry of `ports`. `host` is None for a port that only the container has."""

    container: int
    host: int | None = None
    protocol: str = "TCP"


@dataclass(frozen=True)
class Listener:
    port: int
    process: str
    purpose: str
    setting: str  # what moves it

    def __str__(self) -> str:
        return f"{self.process} ({self.purpose}, set by {self.setting})"


@dataclass(frozen=True)
class Claim:
    """A port that a pod takes on its node. The scheduler knows only of the declared ones."""

    port: int
    protocol: str
    holder: str
    declared: bool
    address: str = ""

    def clashes_with(self, other: Claim) -> bool:
        addresses = {self.address, other.address}
        return (self.port, self.protocol) == (other.port, other.protocol) and (
            len(addresses) == 1 or bool(addresses & {"", "0.0.0.0", "::"})
        )


def parse_ports(entries: Iterable[Any], host_network: bool) -> list[Port]:
    ports = [_parse_port(f"ports[{i}]", entry, host_network) for i, entry in enumerate(entries)]
    for (i, one), (j, other) in combinations(enumerate(ports), 2):
        outside = (one.host or one.container) == (other.host or other.container)
        if one.protocol == other.protocol and (outside or one.container == other.container):
            number = (one.host or one.container) if outside else one.container
            raise InputError(f"ports[{j}]: port {number} is already used by ports[{i}]")
    return ports


def _parse_port(option: str, entry: Any, host_network: bool) -> Port:
    if isinstance(entry, int) and 65535 < entry <= 65535 * 60 + 59:
        raise InputError(
            f"{option}: {entry} is not a port. If you wrote {entry // 60}:{entry % 60}, quote it: "
            "YAML reads that as a number in base 60"
        )
    pattern = r"(\d+)(?:\s*:\s*(\d+))?(?:/(TCP|UDP))?"
    match = re.fullmatch(pattern, str(entry).strip().upper(), re.ASCII)
    if not match or not all(0 < int(half) < 65536 for half in match.groups()[:2] if half):
        raise InputError(
            f"{option}: {entry!r} is not a port from 1 to 65535, or two of them as container:host"
        )
    container, host = int(match[1]), int(match[2]) if match[2] else None
    if host_network and host not in (None, container):
        raise InputError(
            f"{option}: {entry!r} maps container port {container} to host port {host}, but on the "
            f"host's network they are one port. Write {host}:{host}, or set host_network to false"
        )
    return Port(container, container if host_network else host, match[3] or "TCP")


def traffic_ports(ports: Sequence[Port]) -> tuple[int, int]:
    """Return where to listen for HTTP and HTTPS: 80 and 443 if listed, else the others in order."""
    listed = [port.container for port in ports if port.protocol == "TCP"]
    others = (number for number in listed if number not in (80, 443))
    return (80 if 80 in listed else next(others, 80), 443 if 443 in listed else next(others, 443))


def older_than(image: str, version: tuple[int, int]) -> bool:
    """Say whether the image's tag names an earlier OpenShift. Other tags count as current."""
    match = re.search(r":v?([34])\.(\d+)[^/:]*$", image.partition("@")[0])
    return match is not None and (int(match[1]), int(match[2])) < version


def environment(container: Mapping[str, Any]) -> dict[str, str]:
    """Return the variables whose values the spec shows. The router takes an empty one as unset."""
    variables = {each.get("name"): each.get("value") for each in container.get("env") or ()}
    return {name: str(value) for name, value in variables.items() if value}


def listeners(container: Mapping[str, Any]) -> list[Listener]:
    """Return what a router's container binds: HTTP, HTTPS and stats first, in that order."""
    env = environment(container)

    def haproxy(purpose: str, variable: str, default: int) -> Listener:
        return Listener(_number(variable, env.get(variable, default)), HAPROXY, purpose, variable)

    found = [
        haproxy("HTTP", "ROUTER_SERVICE_HTTP_PORT", 80),
        haproxy("HTTPS", "ROUTER_SERVICE_HTTPS_PORT", 443),
        _stats_listener(env),
    ]
    if older_than(str(container.get("image")), _UNIX_SOCKETS_SINCE):
        found += [
            haproxy("internal TLS without SNI", "ROUTER_SERVICE_NO_SNI_PORT", 10443),
            haproxy("internal TLS with SNI", "ROUTER_SERVICE_SNI_PORT", 10444),
        ]
    return found


def _stats_listener(env: Mapping[str, str]) -> Listener:
    # The two variables describe one listener, so it is normal for them to be equal.
    variable = "ROUTER_LISTEN_ADDR" if "ROUTER_LISTEN_ADDR" in env else "STATS_PORT"
    value = env.get(variable, "0")
    if variable == "ROUTER_LISTEN_ADDR" and ":" not in value:
        raise InputError(f"{variable}: {value!r} is not an address and a port, like 0.0.0.0:1936")
    if (number := value.rpartition(":")[2]) == "0":
        return Listener(FALLBACK_STATS_PORT, HAPROXY, "stats", "a stats port of 0")
    port, metrics = _number(variable, number), env.get("ROUTER_METRICS_TYPE")
    if metrics == "haproxy":
        return Listener(port, CONTROLLER, "metrics and health", variable)
    if metrics:
        raise InputError(f"ROUTER_METRICS_TYPE: {metrics!r} stops the router; use haproxy or ''")
    return Listener(port, HAPROXY, "stats", variable)


def _number(variable: str, value: str | int) -> int:
    if not re.fullmatch("[0-9]{1,5}", str(value)) or not 0 < int(value) < 65536:
        raise InputError(f"{variable}: {value!r} is not a port from 1 to 65535")
    return int(value)


def conflicts_within(pod: Object) -> list[str]:
    """Name each pair of processes that would bind one port. The router is the first container."""
    router, *sidecars = pod["containers"]
    bound = [(each.port, str(each)) for each in listeners(router)] + [
        (port.get("containerPort"), f"container {sidecar.get('name')}")
        for sidecar in sidecars
        for port in sidecar.get("ports") or ()
        if port.get("protocol", "TCP") == "TCP"
    ]
    return [
        f"port {port} would be bound twice in one pod: by {one} and by {other}. Move one of them"
        for (port, one), (other_port, other) in combinations(bound, 2)
        if port == other_port
    ]


def claims(pod: Object) -> list[Claim]:
    """Return what any pod takes on its node, from its spec."""
    return [claim for container in pod["containers"] for claim in _claims(pod, container)]


def _claims(pod: Object, container: Mapping[str, Any]) -> Iterator[Claim]:
    on_host = pod.get("hostNetwork")
    try:
        bound = listeners(container) if _is_router(container) else []
    except InputError:  # It cannot start, so it binds nothing.
        bound = []
    holders = {(each.port, "TCP"): str(each) for each in bound}
    for port in container.get("ports") or ():
        protocol = port.get("protocol", "TCP")
        if number := port.get("containerPort" if on_host else "hostPort"):
            holder = holders.pop((port.get("containerPort"), protocol), None)
            holder = holder or f"container {container.get('name')}"
            yield Claim(number, protocol, holder, declared=True, address=port.get("hostIP", ""))
    if on_host:
        for (number, protocol), holder in holders.items():
            yield Claim(number, protocol, holder, declared=False)


def _is_router(container: Mapping[str, Any]) -> bool:
    signs = {"ROUTER_SERVICE_HTTP_PORT", "ROUTER_LISTEN_ADDR", "ROUTER_METRICS_TYPE"}
    return bool(signs & environment(container).keys())
