"""Sorts RBAC rules by where they have to hold. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from trimtab.config.needs import RECEIPTS_KEY
from trimtab.tools.check.cluster_scoped import CLUSTER_SCOPED
from trimtab.tools.check.documents import items, text_at

Rule = dict[str, Any]

_ALL = "*"


def split_by_scope(rules: Iterable[Rule], crds: Iterable[Any]) -> tuple[list[Rule], list[Rule]]:
    """Return the rules that a Role can grant, and the rest. What is unknown is among the rest."""
    local, wide = list[Rule](), list[Rule]()
    crd_scopes = {
        (text_at(spec, "group"), text_at(spec, "names", "plural")): text_at(spec, "scope")
        for spec in (crd.get("spec") for crd in crds)
    }
    for rule in rules:
        if items(rule, "nonResourceURLs"):
            wide.append(rule)
            continue
        for group in items(rule, "apiGroups"):
            named = [str(each) for each in items(rule, "resources")]
            inside = [each for each in named if _is_namespaced(group or "", each, crd_scopes)]
            outside = [each for each in named if each not in inside]
            if _ALL in inside:
                outside += _with_subresources(CLUSTER_SCOPED.get(group or "", []))
                outside += _with_subresources(
                    name
                    for (g, name), scope in crd_scopes.items()
                    if (g, scope) == (group, "Cluster")
                )
            for target, resources in ((local, inside), (wide, outside)):
                if resources:
                    target.append(rule | {"apiGroups": [group], "resources": resources})
    return local, wide


def split_own(rules: Iterable[Rule]) -> tuple[list[Rule], list[Rule]]:
    """Return what the rules say of Leases and of the key for receipts, and the rest."""
    group, own, rest = "coordination.k8s.io", list[Rule](), list[Rule]()
    for rule in rules:
        groups, resources = items(rule, "apiGroups"), items(rule, "resources")
        if (resources, items(rule, "resourceNames")) == (["secrets"], [RECEIPTS_KEY]):
            own.append(rule)
            continue
        if group not in groups or not {"leases", _ALL} & set(resources):
            rest.append(rule)
            continue
        own.append(rule | {"apiGroups": [group], "resources": ["leases"]})
        others = [each for each in resources if each != "leases"]
        if others and (elsewhere := [each for each in groups if each != group]):
            rest.append(rule | {"apiGroups": elsewhere, "resources": others})
    return own, rest


def _is_namespaced(group: str, resource: str, crd_scopes: Mapping[tuple[str, str], str]) -> bool:
    name = resource.partition("/")[0]
    if (group, name) in crd_scopes:
        return crd_scopes[group, name] == "Namespaced"
    if group in CLUSTER_SCOPED:
        return resource == _ALL or name not in (_ALL, *CLUSTER_SCOPED[group])
    return resource == _ALL and any(group == known for known, _ in crd_scopes)


def _with_subresources(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield from (name, f"{name}/status", f"{name}/finalizers")
