# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the nodes have room for a router, given their labels, their taints and their ports."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._rules.objects import Object, dig
from .._rules.selectors import Requirement
from .ports import Claim
from .programs import claims

# Kubernetes sets these while a node is cordoned or unwell, and clears them by itself.
_PASSING_TAINTS = "node.kubernetes.io/"
_MOST_NODES_NAMED = 5


@dataclass(frozen=True)
class Tenant:
    """Pods of one spec: the nodes that they are on, and how many more still need one."""

    name: str
    pod: Object
    nodes: frozenset[str] = frozenset()
    waiting: int = 0


@dataclass
class Findings:
    conflicts: list[str] = field(default_factory=list)  # two processes would share a port
    shortages: list[str] = field(default_factory=list)  # more nodes would cure these
    warnings: list[str] = field(default_factory=list)


def eligible(pod: Object, nodes: Sequence[Object]) -> set[str]:
    """Return the nodes that a pod is meant for, even those that are cordoned or down just now."""
    return {node["metadata"]["name"] for node in nodes if not _obstacle(pod, node)}


def assess(deployment: Object, nodes: Sequence[Object], others: Sequence[Tenant]) -> Findings:
    pod, replicas = deployment["spec"]["template"]["spec"], deployment["spec"]["replicas"]
    if not replicas:
        return Findings()
    if not nodes:
        return _without_nodes(pod, others)
    findings, own = Findings(), claims(pod)
    meant = eligible(pod, nodes)
    cordoned = {n["metadata"]["name"] for n in nodes if dig(n, "spec", "unschedulable")} & meant
    free = meant - cordoned
    reasons = [*_why_not_eligible(pod, nodes)]
    if cordoned:
        reasons.append(f"{_listed(cordoned)}: cordoned")
    rivals = []
    for other in others:
        possible = eligible(other.pod, nodes) - other.nodes if other.waiting else set()
        declared, hidden = _clashes(own, other)
        if declared:  # The scheduler keeps the two apart.
            if taken := other.nodes & meant:
                free -= taken
                reasons.append(f"{_listed(taken)}: {declared}")
            rivals.append((other, possible, declared))
        elif hidden and (shared := meant & (other.nodes | possible)):
            findings.conflicts.append(
                f"on {_listed(shared)}, {hidden}. The scheduler does not see this port, and both "
                "may bind it and split the traffic. Move one of them, or select other nodes"
            )
    room = len(free)
    for other, possible, clash in rivals:
        if promised := min(max(0, other.waiting - len(possible - free)), len(possible & free)):
            room = max(0, room - promised)
            reasons.append(f"{promised} of {_listed(possible & free)}: {clash}")
    if room < (replicas if any(claim.declared for claim in own) else 1):
        findings.shortages.append(
            f"there is room for {room} of {replicas} replicas"
            + (", since each needs a node of its own for its host ports" if room else "")
            + "".join(f"; {reason}" for reason in reasons)
            + ". Change replicas, selector, tolerations or ports, or add nodes"
        )
    elif room == replicas and own and _must_surge(deployment):
        findings.shortages.append(
            "the edited strategy would deadlock every rollout: it keeps all old pods until a new "
            "one is ready, and no node has free host ports for that. Raise maxUnavailable to 1"
        )
    return findings


def _without_nodes(pod: Object, others: Sequence[Tenant]) -> Findings:
    findings = Findings(warnings=["no node is known, so the room for the replicas was not checked"])
    for other in others:
        ours, theirs = ((spec.get("nodeSelector") or {}).items() for spec in (pod, other.pod))
        declared, hidden = _clashes(claims(pod), other)
        if other.waiting and (ours <= theirs or theirs <= ours) and (declared or hidden):
            (findings.shortages if declared else findings.conflicts).append(
                f"{declared or hidden}, and both select the same nodes. Move the ports of one, "
                "or select other nodes"
            )
    return findings


def _clashes(own: Sequence[Claim], other: Tenant) -> tuple[str, str]:
    """Describe the shared ports that both sides declare, and those that one side hides."""
    pairs = [(a, b) for a in own for b in claims(other.pod) if a.clashes_with(b)]

    def described(declared: bool) -> str:
        found = [(a, b) for a, b in pairs if (a.declared and b.declared) == declared]
        if not found:
            return ""
        (ours, theirs), *more = found
        also = f" (likewise {', '.join(str(claim.port) for claim, _same in more)})" if more else ""
        return (
            f"port {ours.port} is needed both by {ours.holder} of this router "
            f"and by {theirs.holder} of {other.name}{also}"
        )

    return described(True), described(False)


def _must_surge(deployment: Object) -> bool:
    limits = dig(deployment, "spec", "strategy", "rollingUpdate")
    if not isinstance(limits, Mapping):
        return False

    def pods(name: str) -> float:
        limit = str(limits.get(name, "25%"))
        number = int(limit.rstrip("%")) if limit.rstrip("%").isdigit() else 1
        return number * deployment["spec"]["replicas"] / 100 if limit.endswith("%") else number

    # Surges round up and unavailability down. If both come to 0, the controller stops one pod.
    return math.ceil(pods("maxSurge")) > 0 and math.floor(pods("maxUnavailable")) == 0


def _why_not_eligible(pod: Object, nodes: Sequence[Object]) -> Iterator[str]:
    by_obstacle: dict[str, set[str]] = {}
    for node in nodes:
        if obstacle := _obstacle(pod, node):
            by_obstacle.setdefault(obstacle, set()).add(node["metadata"]["name"])
    return (f"{_listed(names)}: {obstacle}" for obstacle, names in by_obstacle.items())


def _obstacle(pod: Object, node: Object) -> str:
    labels = dig(node, "metadata", "labels", default={})
    for key, value in (pod.get("nodeSelector") or {}).items():
        if labels.get(key) != value:
            return f"no label {key}={value}"
    required = dig(
        pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
    )
    terms = dig(required, "nodeSelectorTerms")
    if isinstance(terms, list) and not any(_term_holds(term, node) for term in terms):
        return "outside the node affinity"
    for taint in dig(node, "spec", "taints", default=()):
        binding = taint["effect"] != "PreferNoSchedule"
        tolerated = any(_tolerates(each, taint) for each in pod.get("tolerations") or ())
        if binding and not tolerated and not taint["key"].startswith(_PASSING_TAINTS):
            return f"the taint {taint['key']}:{taint['effect']} is not tolerated"
    return ""


def _term_holds(term: Any, node: Object) -> bool:
    def requirements(name: str) -> Iterator[Requirement]:
        for each in _items(term, name):
            values = tuple(_items(each, "values"))
            yield Requirement(dig(each, "key"), dig(each, "operator"), values)

    labels = dig(node, "metadata", "labels", default={})
    fields = {"metadata.name": node["metadata"]["name"]}
    return all(each.matches(labels) for each in requirements("matchExpressions")) and all(
        each.matches(fields) for each in requirements("matchFields")
    )


def _items(holder: Any, name: str) -> list[Any]:
    # An edit may have put anything here. The server's dry run will say what is wrong with it.
    value = dig(holder, name)
    return value if isinstance(value, list) else []


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(name) not in (None, "", taint[name]) for name in ("key", "effect")):
        return False
    same_value = (toleration.get("value") or "") == (taint.get("value") or "")
    return toleration.get("operator") == "Exists" or same_value


def _listed(nodes: set[str] | frozenset[str]) -> str:
    names = sorted(nodes)
    more = f" and {len(names) - _MOST_NODES_NAMED} more" if len(names) > _MOST_NODES_NAMED else ""
    return f"node{'s' * (len(names) > 1)} {', '.join(names[:_MOST_NODES_NAMED])}{more}"
