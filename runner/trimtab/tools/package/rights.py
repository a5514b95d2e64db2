"""The operator's rights, apart from the objects that grant them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trimtab.errors import TrimtabError
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.documents import items, mappings, text_at
from trimtab.tools.package.scopes import Rule

Object = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"
_OWN_RULES = "trimtab/own-namespace-rules"


@dataclass
class Rights:
    own: list[Rule] = field(default_factory=list)
    """In the operator's namespace."""
    watched: list[Rule] = field(default_factory=list)
    """Wherever it watches."""
    cluster: list[Rule] = field(default_factory=list)
    """Cluster-wide, whatever it watches."""


def read_recorded(file: Path) -> tuple[list[Rule], list[Rule]]:
    """Return the rules of `run --record-rights` for the operator's namespace, and the others."""
    roles = [
        each for each in documents.read_manifests(file) if text_at(each, "kind") == "ClusterRole"
    ]
    rules = [rule for role in roles for rule in mappings(role, "rules")]
    try:
        notes = [text_at(role, "metadata", "annotations", _OWN_RULES) or "[]" for role in roles]
        own = [rule for note in notes for rule in json.loads(note)]
    except (ValueError, TypeError):
        raise TrimtabError(f"{file}: the annotation {_OWN_RULES} is not a JSON list.") from None
    if not rules:
        raise TrimtabError(f"{file} has no rules. Write it with `trimtab run --record-rights`.")
    return [rule for rule in rules if rule in own], [rule for rule in rules if rule not in own]


def lacking(rules: Iterable[Rule], needs: Iterable[rbac.Need]) -> list[Rule]:
    """Return the rules to add, so that the needs are met where these rules hold."""
    held, added = rbac.Rights([(rbac.EVERYWHERE, rule) for rule in rules], {}), []
    for need in needs:
        if verbs := held.missing(need):
            added.append({"apiGroups": [need.group], "resources": [need.resource], "verbs": verbs})
            held.rules.append((rbac.EVERYWHERE, added[-1]))
    return added


def granting(
    name: str, rules: list[Rule], account: Object, namespace: str | None
) -> Iterator[Object]:
    """Yield a role and its binding. None is cluster-wide, and "" wherever they are installed."""
    if not rules:
        return
    kind = "ClusterRole" if namespace is None else "Role"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    yield {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": dict(metadata), "rules": rules}
    yield {
        "apiVersion": f"{_RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
        "subjects": [account],
    }


def subject(account: str, namespace: str) -> Object:
    place = {"namespace": namespace} if namespace else {}
    return {"kind": "ServiceAccount", "name": account, **place}


def is_only_for(grant: rbac.Grant, objects: Iterable[Object]) -> bool:
    """Say whether a role serves nobody but its binding's one subject, and so may be reshaped."""
    role = grant.role.content
    bindings = [o for o in objects if o.get("roleRef") == grant.binding.content.get("roleRef")]
    labels = documents.get(role, "metadata", "labels") or {}
    is_aggregated = "aggregationRule" in role or any("aggregate-to" in str(key) for key in labels)
    subjects = [items(each, "subjects") for each in bindings]
    is_alone = all(len(each) == 1 and each == subjects[0] for each in subjects)
    return is_alone and not is_aggregated and text_at(subjects[0][0], "kind") == "ServiceAccount"
