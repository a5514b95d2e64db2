# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which Routes a router serves, and that it publishes no other router's through an omission."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._kube.client import Client
from ..._rules.errors import ApiError, InputError, refuse
from ..._rules.objects import Object, Ref, dig
from ..._rules.selectors import Selector
from .. import labels
from ..model import Site, Workload, container_of, environment, is_managed
from .route_crd import ROUTE_API

EVERYTHING = "*"
OPTIONS = ("route_labels", "namespace_labels")
_SERVES_ALL = "trimtab/serves-all"
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


@dataclass(frozen=True)
class Shard:
    routes: Selector
    namespaces: Selector
    on_purpose: tuple[str, ...]  # the options that were set to `*`

    @classmethod
    def of(cls, deployment: Object) -> Shard:
        env = environment(container_of(deployment))
        routes, namespaces = (labels.parse(env.get(o.upper(), ""), o.upper()) for o in OPTIONS)
        marks = dig(deployment, "spec", "template", "metadata", "annotations", _SERVES_ALL)
        return cls(routes, namespaces, tuple(str(marks).split(",")))

    def omission(self, other: Shard) -> tuple[str, Selector] | None:
        """Return the option for lack of which it serves the other's Routes, and their selector."""
        reaches = self.routes.matches(labels.satisfying(other.routes))
        reaches &= labels.may_overlap(self.namespaces, other.namespaces)
        if not reaches or OPTIONS[0] in self.on_purpose:
            return None
        pairs = (self.routes, other.routes), (self.namespaces, other.namespaces)
        for option, (own, theirs) in zip(OPTIONS, pairs, strict=True):
            if theirs.requirements and not own.requirements and option not in self.on_purpose:
                return option, theirs
        return None


def variables(options: Mapping[str, Any]) -> dict[str, str]:
    selectors = {
        name: labels.selector_text(options[name], name)
        for name in OPTIONS
        if options.get(name, EVERYTHING) != EVERYTHING
    }
    refuse(
        [
            f"{name}: it is empty, which would select every Route. Give a selector such as "
            f'audience=internal, or say that all are meant with {name}: "{EVERYTHING}"'
            for name, selector in selectors.items()
            if not selector
        ]
    )
    return {name.upper(): selector for name, selector in selectors.items()}


def marks(options: Mapping[str, Any]) -> dict[str, str]:
    meant = ",".join(name for name in OPTIONS if options.get(name) == EVERYTHING)
    return {_SERVES_ALL: meant} if meant else {}


def routes_of(client: Client, shards: Sequence[Shard]) -> list[Object]:
    """Return the Routes that all of these shards select."""
    if not client.serves(ROUTE_API, "Route"):
        return []
    selector = ",".join(str(each.routes) for each in shards if each.routes.requirements)
    routes = [*client.list(ROUTE_API, "Route", labels=selector)]
    for shard in shards:
        if routes and shard.namespaces.requirements:
            selected = client.list("v1", "Namespace", labels=str(shard.namespaces))
            names = {each["metadata"]["name"] for each in selected}
            routes = [route for route in routes if route["metadata"]["namespace"] in names]
    return routes


def check_omissions(workload: Workload, site: Site) -> None:
    """Refuse an omission within the list, and one that this run would open with another router."""
    own, program = workload.deployment, workload.router.program
    listed = [each.deployment for each in site.planned if each.router.program is program]
    problems = [text for other in listed if (text := _leak(own, other))]
    for other in site.running:
        if is_managed(other) and program.recognises(container_of(other)):
            for text, is_new in _leaks_between(own, other, site.live):
                if is_new and _is_at_stake(site.client, own, other):
                    problems.append(text)
                else:
                    site.warn(text)
    refuse(problems)


def _leaks_between(own: Object, other: Object, live: Object | None) -> list[tuple[str, bool]]:
    """Describe the omission of either router, and say whether this run would bring it about."""
    try:
        now = _leak(own, other), _leak(other, own)
        before = (_leak(live, other), _leak(other, live)) if live else ("", "")
    except InputError:  # One of them cannot start, so it serves nothing.
        return []
    is_meant = OPTIONS[0] in Shard.of(own).on_purpose  # as in every list from OpenShift 3
    return [(text, not (old or is_meant)) for text, old in zip(now, before, strict=True) if text]


def _is_at_stake(client: Client, own: Object, other: Object) -> bool:
    """A router of another namespace may be a stranger's, so there it takes a Route to refuse."""
    if Ref.of(own).namespace == Ref.of(other).namespace:
        return True
    shards = [Shard.of(own), Shard.of(other)]
    if all(each.routes.matches({}) and each.namespaces.matches({}) for each in shards):
        return False  # A selector that only excludes has no Routes that are marked as its own.
    try:
        shared = routes_of(client, shards)
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return not all(map(is_managed, shared))  # Canaries are no one's secret.


def _leak(publisher: Object, other: Object) -> str:
    if not (omission := Shard.of(publisher).omission(Shard.of(other))):
        return ""
    option, theirs = omission
    one, another = (f"{ref.namespace}/{ref.name}" for ref in map(Ref.of, (publisher, other)))
    first = theirs.requirements[0]
    opposite = replace(first, operator=_OPPOSITES.get(first.operator, first.operator))
    example = _spelled(Selector((opposite,))) if opposite != first else f"!{first.key}"
    return (
        f"{one} has no {option}, so it also publishes the Routes that are meant for {another} "
        f"({_spelled(theirs)}). To keep them out, give it a selector such as "
        f'{option}: "{example}". To publish them on purpose, give it {option}: "{EVERYTHING}"'
    )


def _spelled(selector: Selector) -> str:
    signs = {"In": "=", "NotIn": "!="}
    return ",".join(
        f"{each.key}{signs[each.operator]}{each.values[0]}"
        if each.operator in signs and len(each.values) == 1
        else str(each)
        for each in selector.requirements
    )
