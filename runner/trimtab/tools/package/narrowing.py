"""Makes a release's rights no wider than they need be."""

from collections import defaultdict
from pathlib import Path

from trimtab.errors import TrimtabError
from trimtab.model.rights import Permission, Scope, permissions_in
from trimtab.model.rights_file import MORE, OWN_RULES, in_order
from trimtab.tools.check import rbac
from trimtab.tools.check.documents import get
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.recorded import Record
from trimtab.tools.check.usage import Usage
from trimtab.tools.check.workload import OWN_NAMESPACE
from trimtab.tools.package.release import Release
from trimtab.tools.package.rights import granting, lacking, read_recorded, split_recorded, subject
from trimtab.tools.package.scopes import Rule, split_by_scope, split_own


def grant_only(release: Release, recording: Path) -> None:
    """Put recorded rules in the place of the project's."""
    own, others = read_recorded(recording)
    grants, stays_wide = (
        release.own_grants(),
        release.is_cluster_wide or not release.can_be_confined,
    )
    if (
        release.rights().is_partial
        or len(grants) < len(release.rights().grants)
        or _is_admin(release)
    ):
        raise TrimtabError(
            "Nothing was written, because --rights cannot replace a role that is shared, "
            "aggregated, in a third namespace or not in the project. Unbind it, or edit the "
            "project's RBAC by what `trimtab check --rights` lists."
        )
    elsewhere: dict[str | None, list[Rule]] = {}
    if not stays_wide:
        others, elsewhere = _by_place_of_use(others, Record.read(recording))
    # The recording may have been made with other flags than the Deployment's.
    needs = release.needs()
    at_home = [need for need in needs if need.resource == "leases" or need.by_apply]
    own += lacking([*own, *others], at_home)
    everywhere = elsewhere.pop(None, [])
    others += lacking([*others, *everywhere], (need for need in needs if need not in at_home))
    gone = [each for grant in grants for each in (grant.role, grant.binding)]
    release.manifests = [each for each in release.manifests if each not in gone]

    elected_in = release.settings.leader_election_namespace
    home = release.home if elected_in in ("", OWN_NAMESPACE) or "$" in elected_in else elected_in
    _grant(release, f"{release.name}-leases", own, home)
    local, wide = ([], others) if stays_wide else split_by_scope(others, release.crds)
    _grant(release, release.name, [*wide, *everywhere], None)
    for place, rules in elsewhere.items():
        _grant(release, f"{release.name}-elsewhere", rules, place)
    for namespace in release.settings.namespaces:
        is_home = namespace in ("", OWN_NAMESPACE)
        _grant(release, release.name, local, release.home if is_home else namespace)


def _by_place_of_use(
    rules: list[Rule], record: Record
) -> tuple[list[Rule], dict[str | None, list[Rule]]]:
    """Return what was used beside a resource, and the rest by namespace. None is cluster-wide."""
    near = {use.permission for use in record.uses if use.scope in (Scope.RESOURCE, Scope.OWN)}
    far: dict[str, set[Permission]] = defaultdict(set)
    for use in record.uses:
        if use.scope in (Scope.OTHER, Scope.CLUSTER):
            far["" if use.namespace == MORE else use.namespace].add(use.permission)
    local = []
    for rule in rules:
        verbs = {each.verb for each in permissions_in(rule) if each in near}
        local += [rule | {"verbs": in_order(verbs)}] if verbs else []
    return local, {place or None: _as_rules(far[place]) for place in sorted(far)}


def _as_rules(permissions: set[Permission]) -> list[Rule]:
    return [
        each.rule(in_order(p.verb for p in permissions if p.subject == each))
        for each in sorted({permission.subject for permission in permissions})
    ]


def keep_own_rights_at_home(release: Release) -> None:
    """Move what only the operator's namespace needs out of its ClusterRoles."""
    if release.settings.leader_election_namespace not in ("", release.workload.namespace):
        return
    moved: list[Rule] = []
    for grant in release.own_grants():
        role = grant.role.content
        if grant.namespace != rbac.EVERYWHERE:
            continue
        if OWN_RULES in (get(role, "metadata", "annotations") or ()):
            own, role["rules"] = split_recorded(role)
            del role["metadata"]["annotations"][OWN_RULES]
            moved += own
        elif split_own(grant.rules)[0] and not _roles_use_leases(release):
            own, role["rules"] = split_own(grant.rules)
            moved += own
    for local in filter(release.is_local, release.own_grants()):
        if local.role.kind == "Role" and split_own(local.rules)[0]:
            local.role.content["rules"] += [rule for rule in moved if rule not in local.rules]
            return
    taken = {each.name for each in release.manifests if each.kind in ("Role", "RoleBinding")}
    name = f"{release.name}-leases"
    _grant(release, f"{name}-moved" if name in taken else name, moved, release.home)


def _grant(release: Release, name: str, rules: list[Rule], namespace: str | None) -> None:
    if rules and namespace != release.home and not release.home:
        raise TrimtabError(
            "Nothing was written, because rights outside the operator's namespace need its "
            "name. Set `namespace` in the kustomization, or on the Deployment."
        )
    account = subject(release.workload.account, release.home)
    place = release.manifests.index(release.workload.manifest)
    release.manifests[place:place] = map(Manifest, granting(name, rules, account, namespace))


def _is_admin(release: Release) -> bool:
    rights = release.rights()
    return len(rights.rules) > sum(len(grant.rules) for grant in rights.grants)


def _roles_use_leases(release: Release) -> bool:
    """A role may make Leases, or grant rights to them, in its resource's namespace."""
    watches = release.project.watches
    for watch, _ in watches.entries:
        usage = Usage.of(watch, watches.runs.get(watch.gvk, []))
        if watch.kind == "Lease" or {"Lease", "leases"} & (usage.words | usage.mentioned):
            return True
    return False
