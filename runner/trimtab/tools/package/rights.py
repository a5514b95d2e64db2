"""The operator's rights, apart from the objects that grant them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trimtab.errors import TrimtabError
from trimtab.model.rights import RBAC
from trimtab.model.rights_file import OWN_RULES
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.documents import UnreadableError, items, mappings, place_of, text_at
from trimtab.tools.package.scopes import Rule

Object = dict[str, Any]


@dataclass
class RulesByScope:
    own: list[Rule] = field(default_factory=list)
    """In the operator's namespace."""
    watched: list[Rule] = field(default_factory=list)
    """Wherever it watches."""
    cluster: list[Rule] = field(default_factory=list)
    """Cluster-wide, whatever it watches."""


def read_recorded(file: Path) -> tuple[list[Rule], list[Rule]]:
    roles = (o for o in documents.read_manifests(file) if text_at(o, "kind") == "ClusterRole")
    role: Object = next(roles, {})
    if not items(role, "rules"):
        raise TrimtabError(f"{file} has no rules. Write it with `trimtab run --record-rights`.")
    return split_recorded(role)


def split_recorded(role: Object) -> tuple[list[Rule], list[Rule]]:
    """Return a recording's rules for the operator's own namespace, and the others."""
    try:
        own = list(json.loads(text_at(role, "metadata", "annotations", OWN_RULES) or "[]"))
    except (ValueError, TypeError):
        place = place_of(role, "metadata", "annotations", OWN_RULES)
        raise UnreadableError(place, "This is not a JSON list.", "Record it again.") from None
    rules = list(mappings(role, "rules"))
    return [rule for rule in rules if rule in own], [rule for rule in rules if rule not in own]


def lacking(rules: Iterable[Rule], needs: Iterable[rbac.Need]) -> list[Rule]:
    """Return the rules to add, so that the needs are met where these rules hold."""
    held, added = rbac.Rights([(rbac.EVERYWHERE, rule) for rule in rules], {}), []
    for need in needs:
        if verbs := held.missing(need):
            rule = {"apiGroups": [need.group], "resources": [need.resource], "verbs": verbs}
            added.append(rule | ({"resourceNames": [need.name]} if need.by_apply else {}))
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
    yield {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": dict(metadata), "rules": rules}
    yield {
        "apiVersion": f"{RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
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
