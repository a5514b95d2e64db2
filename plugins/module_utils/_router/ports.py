# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which process of a pod binds which port, including ports that its spec does not declare."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from .._rules.errors import InputError
from .._rules.objects import Object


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


def port_number(setting: str, value: str | int) -> int:
    if not re.fullmatch("[0-9]{1,5}", str(value)) or not 0 < int(value) < 65536:
        raise InputError(f"{setting}: {value!r} is not a port from 1 to 65535")
    return int(value)


def conflicts_within(pod: Object, listeners: Sequence[Listener]) -> list[str]:
    """Name each pair of processes that would bind one port. The router is the first container."""
    bound = [(each.port, str(each)) for each in listeners] + [
        (port.get("containerPort"), f"container {sidecar.get('name')}")
        for sidecar in pod["containers"][1:]
        for port in sidecar.get("ports") or ()
        if port.get("protocol", "TCP") == "TCP"
    ]
    return [
        f"port {port} would be bound twice in one pod: by {one} and by {other}. Move one of them"
        for (port, one), (other_port, other) in combinations(bound, 2)
        if port == other_port
    ]


def claims(pod: Object, listeners: Callable[[Object], Sequence[Listener]]) -> list[Claim]:
    """Return what a pod takes on its node, given what each of its containers is known to bind."""
    return [claim for each in pod["containers"] for claim in _claims(pod, each, listeners(each))]


def _claims(pod: Object, container: Object, bound: Sequence[Listener]) -> Iterator[Claim]:
    on_host = pod.get("hostNetwork")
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
