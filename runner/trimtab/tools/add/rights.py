"""Grants what a new kind needs, in the role that lets the operator watch its other kinds."""

from collections.abc import Iterator
from pathlib import Path

from trimtab.config.schema import WatchEntry
from trimtab.config.settings import Settings
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.documents import items, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.manifests import objects_in
from trimtab.tools.check.rbac import Need
from trimtab.tools.check.reading import Project
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing

_WRITING = "get patch update"
_OF_THE_SAMPLE = "get list watch create patch delete"


def add_rights(
    project: Project, changes: Changes, watch: WatchEntry, crd: str, *, is_new: bool
) -> Iterator[Finding]:
    workload, deployed = project.workload, project.manifests.deployed
    rights = rbac.rights_of(workload, deployed) if workload else None
    if not workload or not rights or not rights.grants:
        problem = f"No rights were added for {watch.kind}, since the operator's role was not found."
        remedy = "Let it get, list and watch the kind, and patch its status."
        yield Finding(Place(project.local.watches_file), "warning", "add", problem, remedy)
        return
    crds = [*objects_in(documents.parse_manifests(crd, Place(Path())))]
    settings = Settings(environment=workload.environment, relay=False)
    needs = [n for n in rbac.needs_of([watch], crds, workload, settings) if n.severity == "error"]
    kind = needs[0]
    if project.image.is_ansible_operator:  # which updates where the runner patches
        parts = ("", "/status", "/finalizers")
        needs[:0] = [kind._replace(resource=kind.resource + p, verbs=_WRITING) for p in parts]
    if is_new:
        needs.append(Need("", "configmaps", _OF_THE_SAMPLE, kind.namespace, ""))
    wanted: dict[Place, dict[tuple[str, str], list[str]]] = {}
    for need in needs:
        if verbs := rights.missing(need):
            listed = wanted.setdefault(_best_place(project, rights, need), {})
            listed[need[:2]] = list(dict.fromkeys([*listed.get(need[:2], ()), *verbs]))
    for place, listed in wanted.items():
        rules = [{"apiGroups": [g], "resources": [r], "verbs": v} for (g, r), v in listed.items()]
        with editing(changes, place.file) as contents:
            roles = [each for each in contents if text_at(each, "kind").endswith("Role")]
            role = next((each for each in roles if place_of(each, "rules") == place), None)
            if role is not None:
                role["rules"] = [*items(role, "rules"), *rules]
        if role is None:
            problem = f"No rights were added for {watch.kind}, since a patch sets these rules."
            yield Finding(place, "warning", "add", problem, f"Add {rules}.")


def may_skip(project: Project, watch: WatchEntry) -> bool:
    """Say whether the account has what skipUnchanged takes in the operator's own namespace."""
    if not (workload := project.workload):
        return False
    rights = rbac.rights_of(workload, project.manifests.deployed)
    needs = rbac.needs_of([watch], [], workload, Settings(environment={}, relay=False))
    return not any(rights.missing(n) for n in needs if n.namespace == workload.namespace)


def _best_place(project: Project, rights: rbac.Rights, need: Need) -> Place:
    """Of the roles that hold where the right is needed, prefer one that names a watched group."""
    groups = {watch.group for watch, _ in project.watches.entries if watch.group}

    def fitness(grant: rbac.Grant) -> tuple[bool, bool, int]:
        named = {group for rule in grant.rules for group in items(rule, "apiGroups")}
        holds = grant.namespace in (rbac.EVERYWHERE, need.namespace)
        return holds or need.namespace == rbac.ANYWHERE, bool(named & groups), len(str(grant.rules))

    return place_of(max(rights.grants, key=fitness).role.content, "rules")
