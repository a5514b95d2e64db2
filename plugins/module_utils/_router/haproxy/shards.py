# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which Routes a router serves, and that it publishes no other router's through an omission."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._rules.errors import InputError, refuse
from ..._rules.objects import Object, Ref, dig
from ..._rules.selectors import Selector
from .. import labels
from ..model import Site, Workload, container_of, environment, is_managed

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


def check_omissions(workload: Workload, site: Site) -> None:
    """Refuse an omission within the list. Of routers outside it, only warn."""
    own, program = workload.deployment, workload.router.program
    listed = [each.deployment for each in site.planned if each.router.program is program]
    refuse([text for other in listed if (text := _leak(own, other))])
    for other in site.running:
        if is_managed(other) and program.recognises(container_of(other)):
            try:
                text = _leak(own, other) or _leak(other, own)
            except InputError:  # It cannot start, so it serves nothing.
                continue
            if text:
                site.warn(text)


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
