"""Checks the service account's rights against what the runner itself does.

What roles do cannot be told offline. The Molecule scenario of `trimtab init` finds that out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from trimtab.config.needs import of_replica
from trimtab.config.schema import WatchEntry
from trimtab.config.settings import Settings
from trimtab.model.rights import Scope
from trimtab.tools.check.cluster_scoped import CLUSTER_SCOPED
from trimtab.tools.check.crds import crd_of
from trimtab.tools.check.documents import get, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place, Severity
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.workload import OWN_NAMESPACE, Workload
from trimtab.tools.scaffold.names import plural_of

EVERYWHERE = ""
ANYWHERE = "*"
_EVERYTHING = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}


class Need(NamedTuple):
    group: str
    resource: str
    verbs: str
    """Separated by spaces. Of `patch|update`, either will do."""
    namespace: str
    purpose: str
    severity: Severity = "error"
    name: str = ""
    by_apply: bool = False
    """Unlike a POST, an apply names what it creates, so a rule for that name alone will do."""


class Grant(NamedTuple):
    binding: Manifest
    role: Manifest
    namespace: str

    @property
    def rules(self) -> list[dict[Any, Any]]:
        return list(mappings(self.role.content, "rules"))


@dataclass
class Rights:
    rules: list[tuple[str, dict[Any, Any]]]
    """Each after the namespace in which it holds."""
    places: dict[str, Place]
    """Where a rule for a namespace would best be added."""
    is_partial: bool = False
    """A binding names a role whose rules are not in the project."""
    grants: list[Grant] = field(default_factory=list)

    def missing(self, need: Need) -> list[str]:
        rules = [
            rule
            for namespace, rule in self.rules
            if (namespace in (EVERYWHERE, need.namespace) or need.namespace == ANYWHERE)
            and _covers(rule, need)
        ]
        return [
            choice.partition("|")[0]
            for choice in need.verbs.split()
            if not any(
                _lists(rule, "verbs", "*", *choice.split("|"))
                and not (items(rule, "resourceNames") and choice == "create" and not need.by_apply)
                for rule in rules
            )
        ]


def _lists(rule: dict[Any, Any], key: str, *wanted: str) -> bool:
    return any(("" if each is None else each) in wanted for each in items(rule, key))


def _covers(rule: dict[Any, Any], need: Need) -> bool:
    subresource = need.resource.partition("/")[2]
    return (
        _lists(rule, "apiGroups", "*", need.group)
        and _lists(rule, "resources", "*", need.resource, f"*/{subresource}")
        and (not items(rule, "resourceNames") or _lists(rule, "resourceNames", need.name))
    )


def rights_of(workload: Workload, manifests: Sequence[Manifest]) -> Rights:
    rights = Rights([], {})
    for binding in manifests:
        if binding.kind not in ("RoleBinding", "ClusterRoleBinding") or not any(
            _is_account(each, workload) for each in mappings(binding.content, "subjects")
        ):
            continue
        is_local = binding.kind == "RoleBinding"
        namespace = (binding.namespace or workload.namespace) if is_local else EVERYWHERE
        kind, name = (text_at(binding.content, "roleRef", key) for key in ("kind", "name"))
        roles = [each for each in manifests if each.kind == kind and name == each.name]
        if (kind, name) == ("ClusterRole", "cluster-admin"):
            rights.rules.append((namespace, _EVERYTHING))
        elif not roles or any("aggregationRule" in role.content for role in roles):
            rights.is_partial = True
        for role in roles:
            rights.grants.append(grant := Grant(binding, role, namespace))
            rights.rules += [(namespace, rule) for rule in grant.rules]
            rights.places.setdefault(namespace, place_of(role.content, "rules"))
    return rights


def _is_account(subject: dict[Any, Any], workload: Workload) -> bool:
    kind, name, namespace = (text_at(subject, key) for key in ("kind", "name", "namespace"))
    if kind == "Group":
        accounts = "system:serviceaccounts"
        return name in ("system:authenticated", accounts, f"{accounts}:{workload.namespace}")
    if kind == "User":
        return name == f"system:serviceaccount:{workload.namespace}:{workload.account}"
    is_here = namespace in ("", workload.namespace) or workload.namespace == OWN_NAMESPACE
    return kind == "ServiceAccount" and name == workload.account and is_here


def namespaces_of(workload: Workload, settings: Settings) -> tuple[str, Sequence[str]]:
    """Return where the runner keeps its Leases, and where it watches."""
    home = settings.leader_election_namespace or workload.namespace
    watched = (ANYWHERE,) if workload.hides_namespaces else settings.namespaces
    return ANYWHERE if "$" in home else home, watched


def needs_of(
    watches: Sequence[WatchEntry], crds: Sequence[Manifest], workload: Workload, settings: Settings
) -> Iterator[Need]:
    home, watched = namespaces_of(workload, settings)
    for watch in watches:
        crd = crd_of(watch, crds)
        is_global = is_cluster_scoped(watch, crd)
        for namespace in (EVERYWHERE,) if is_global else watched:
            yield from _needs_of_watch(watch, crd, namespace)
            purpose = "to report failures as Events"
            where = "default" if is_global else namespace
            yield Need("", "events", "create patch", where, purpose, "warning")

    for each in of_replica(settings, skips=any(watch.skip_unchanged for watch in watches)):
        _, group, resource, name, _ = each.subject
        namespace = home if each.scope == Scope.OWN else EVERYWHERE
        severity: Severity = "error" if each.is_essential else "warning"
        need = Need(group, resource, each.verbs, namespace, each.purpose, severity)
        yield need._replace(name=name or each.only_for, by_apply=bool(name))


def is_cluster_scoped(watch: WatchEntry, crd: Any) -> bool:
    is_known_to_be = plural_of(watch.kind) in CLUSTER_SCOPED.get(watch.group, ())
    return get(crd, "spec", "scope") == "Cluster" or is_known_to_be


def _needs_of_watch(watch: WatchEntry, crd: Any, namespace: str) -> Iterator[Need]:
    kind = watch.kind
    plural = text_at(crd, "spec", "names", "plural")
    is_guess = not plural and ("." in watch.group or kind.endswith("s"))
    severity: Severity = "warning" if is_guess else "error"
    plural = plural or ("endpoints" if kind == "Endpoints" else plural_of(kind))
    need = partial(Need, watch.group, namespace=namespace, severity=severity)
    yield need(plural, "get list watch", purpose=f"to watch {kind}")
    if watch.finalizer:
        yield need(plural, "patch|update", purpose=f"to add and remove the finalizer of {kind}")
    if watch.manage_status and crd:
        yield need(f"{plural}/status", "patch|update", purpose=f"to write the status of {kind}")


def check_rights(rights: Rights, needs: Iterator[Need], workload: Workload) -> Iterator[Finding]:
    account = place_of(workload.pod, "serviceAccountName")
    if not rights.rules:
        yield Finding(
            account,
            "warning",
            "rbac",
            f"The project gives the service account {workload.account} no rules.",
            "Check the subjects and roleRef of its bindings, unless they are installed apart.",
        )
        return
    reported: set[tuple[str, ...]] = set()
    for need in needs:
        resource = (need.group, need.resource, need.namespace)
        if not (verbs := [v for v in rights.missing(need) if (*resource, v) not in reported]):
            continue
        reported.update((*resource, verb) for verb in verbs)
        yield Finding(
            rights.places.get(need.namespace) or rights.places.get(EVERYWHERE) or account,
            "warning" if rights.is_partial else need.severity,
            "rbac",
            *_explain(workload.account, ", ".join(verbs), need),
        )


def where(namespace: str) -> str:
    places = {EVERYWHERE: " cluster-wide", ANYWHERE: "", OWN_NAMESPACE: " in its own namespace"}
    return places.get(namespace, f" in the namespace {namespace}")


def remedy(rule: str, namespace: str) -> str:
    roles = {EVERYWHERE: "a ClusterRole that is bound cluster-wide", ANYWHERE: "its role"}
    return f"Add `{rule}` to {roles.get(namespace, 'its role there')}."


def _explain(account: str, verbs: str, need: Need) -> tuple[str, str]:
    names = f", resourceNames: [{need.name}]" if need.by_apply else ""
    rule = f'{{apiGroups: ["{need.group}"], resources: [{need.resource}]{names}, verbs: [{verbs}]}}'
    problem = f"{account} may not {verbs} {need.resource}{where(need.namespace)}"
    return f"{problem}, which it needs {need.purpose}.", remedy(rule, need.namespace)
