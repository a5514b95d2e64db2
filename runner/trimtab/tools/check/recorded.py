"""Compares the project's RBAC with the file of `trimtab run --record-rights`.

What is lacking is an error, unless something that the record cannot show may stand in for it. What
goes beyond is a warning: a branch that did not run may need it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trimtab.config import needs as own
from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.model.rights import RBAC, Lack, Permission, Scope, Sort, Use, permissions_in, quoted
from trimtab.model.rights_file import BY_HAND, MORE, RightsFile, UnfitError, in_order
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.documents import get, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.rbac import ANYWHERE, EVERYWHERE, Need, Rights
from trimtab.tools.check.reading import Project
from trimtab.tools.check.workload import OWN_NAMESPACE

# The others follow from the Deployment's arguments, and `rbac` checks them by those.
_FROM_RUNS = (own.OF_DEPENDENTS.purpose, own.TO_UPDATE_OWNERS, own.TO_ANSWER, BY_HAND)
_OPEN_TO_ALL = ("selfsubjectaccessreviews", "selfsubjectrulesreviews", "selfsubjectreviews")
_WITHOUT_NAME = ("create", "deletecollection")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Record:
    file: Path
    uses: set[Use]

    @classmethod
    def read(cls, file: Path) -> "Record":
        try:
            uses = RightsFile.parse(documents.read_text(file)).uses
        except documents.UnreadableError as error:
            raise TrimtabError(f"--rights: {file}: {error.problem}") from None
        except UnfitError as error:
            raise TrimtabError(f"--rights: cannot use {file}: {error}.") from None
        if not uses:
            raise TrimtabError(f"--rights: {file} has no rules. Write it with --record-rights.")
        return cls(file.absolute(), uses)


def check_recorded(record: Record, project: Project) -> Iterator[Finding]:
    manifests, workload = project.manifests, project.workload
    judged, needed = list(record.uses), list(record.uses)
    if workload:
        settings = project.settings or Settings(environment=workload.environment, relay=False)
        rights = rbac.rights_of(workload, manifests.deployed)
        account = _Account(workload.account, rights, *rbac.namespaces_of(workload, settings))
        entries = [entry for entry, _ in project.watches.entries]
        for need in rbac.needs_of(entries, manifests.crds, workload, settings):
            needed += account.uses_for(need)
        judged = [use for use in judged if use.sort != Sort.RUNNER or use.purpose in _FROM_RUNS]
    else:
        rights = _without_deployment(record, manifests.deployed)
        account = _Account("The operator", rights, ANYWHERE, (ANYWHERE,))
    yield from _lacking(account, judged, Place(record.file))
    yield from _beyond(account, needed)


def _without_deployment(record: Record, manifests: Sequence[Manifest]) -> Rights:
    """Take the newest ClusterServiceVersion's rules, or else those of every role."""

    def release(manifest: Manifest) -> list[int]:
        found = re.match(r"[0-9.]*", text_at(manifest.content, "spec", "version"))
        return [int(part) for part in (found[0] if found else "").split(".") if part]

    bundles = [each for each in manifests if each.kind == "ClusterServiceVersion"]
    install = get(max(bundles, key=release).content, "spec", "install", "spec") if bundles else None
    holders = [*mappings(install, "clusterPermissions"), *mappings(install, "permissions")] or [
        each.content
        for each in manifests
        if each.kind in ("Role", "ClusterRole")
        and place_of(each.content, "rules").file.absolute() != record.file
    ]
    if not holders:
        raise TrimtabError(
            "--rights: the project has no Role, ClusterRole or ClusterServiceVersion."
        )
    rules = [(ANYWHERE, rule) for each in holders for rule in mappings(each, "rules")]
    return Rights(rules, {EVERYWHERE: place_of(holders[0], "rules")})


class _Account:
    def __init__(self, name: str, rights: Rights, home: str, watched: Sequence[str]) -> None:
        self.name, self.rights, self._home, self._watched = name, rights, home, watched
        self._held = {
            (where, each) for where, rule in rights.rules for each in permissions_in(rule)
        }

    def places_of(self, use: Use) -> Sequence[str]:
        """The namespaces of a recording are seldom those of the deployment."""
        if use.scope == Scope.RESOURCE:
            return self._watched
        if use.scope == Scope.OTHER and use.namespace != MORE:
            return (use.namespace,)
        return (self._home,) if use.scope == Scope.OWN else (EVERYWHERE,)

    def held_in(self, place: str) -> list[Permission]:
        anywhere = place == ANYWHERE
        return [p for where, p in self._held if anywhere or where in (EVERYWHERE, ANYWHERE, place)]

    def may(self, wanted: Permission, place: str) -> bool:
        return any(each.covers(wanted) for each in self.held_in(place))

    def uses_for(self, need: Need) -> Iterator[Use]:
        is_lease = need.resource == "leases"
        is_own, name = is_lease or bool(need.name), "" if is_lease else need.name
        for choice in need.verbs.split():
            either = [
                Permission(verb, need.group, need.resource, name) for verb in choice.split("|")
            ]
            chosen = next((each for each in either if self.may(each, ANYWHERE)), either[0])
            yield Use(chosen, Sort.RUNNER, need.purpose, Scope.OWN if is_own else Scope.RESOURCE)

    def makes_do(self, use: Use, place: str) -> bool:
        wanted = use.permission
        if self.may(wanted, place) or wanted.resource in _OPEN_TO_ALL:
            return True
        if use.sort == Sort.GRANT:
            return all(self.may(each, place) for each in _instead_of_holding(use))
        is_amended = use.sort == Sort.RUNNER and wanted.verb == "patch"
        falls_back = is_amended and wanted.resource not in ("events", "leases")
        return falls_back and self.may(wanted._replace(verb="update"), place)

    def doubt(self, use: Use, place: str) -> str:
        """Say what might stand in for a permission that is not there."""
        wanted = use.permission
        if use.sort == Sort.RUNNER and use.purpose in (own.FOR_EVENTS.purpose, own.FOR_THE_RELAY):
            return "Runs work without that."
        if self.rights.is_partial:
            return "A role that is bound to it, and is not in the project, may grant that."
        if use.sort == Sort.GRANT:
            can_escalate = self.may(_instead_of_holding(use)[0], place)
            return "`escalate` is enough to write the role, but not to bind it." * can_escalate
        if wanted.verb == "bind":
            return "Holding every right of that role would do as well."
        names = sorted({p.name for p in self.held_in(place) if p._replace(name="").covers(wanted)})
        if names and not wanted.name and wanted.verb not in _WITHOUT_NAME:
            return f"It may for {', '.join(names)}, and the record has no names."
        if use.scope == Scope.OTHER and self.may(wanted, OWN_NAMESPACE):
            return "It may in its own namespace, which could be that one."
        return ""


def _instead_of_holding(use: Use) -> list[Permission]:
    plural = "clusterroles" if use.scope == Scope.CLUSTER else "roles"
    return [Permission(verb, RBAC, plural) for verb in ("escalate", "bind")]


def _lacking(account: _Account, uses: Iterable[Use], fallback: Place) -> Iterator[Finding]:
    groups: dict[tuple[Permission, str, str], list[Use]] = defaultdict(list)
    for use in uses:
        for place in account.places_of(use):
            if not account.makes_do(use, place):
                groups[use.permission.subject, place, account.doubt(use, place)].append(use)
    places = account.rights.places
    for (subject, place, doubt), these in groups.items():
        verbs = in_order(use.permission.verb for use in these)
        users = sorted({_user(use) for use in these})
        named = "; ".join(users[:_MOST_NAMED] + ["and more"] * (len(users) > _MOST_NAMED))
        problem = f"{account.name} may not {', '.join(verbs)} {_name(subject)}{rbac.where(place)}"
        yield Finding(
            places.get(place) or places.get(EVERYWHERE) or next(iter(places.values()), fallback),
            "warning" if doubt else "error",
            "rights-lacking",
            f"{problem}, which it needs {named}. {doubt}".rstrip(),
            rbac.remedy(Lack.of(subject.rule(verbs), place).rule, place),
        )


def _user(use: Use) -> str:
    if use.sort == Sort.RUNNER:
        return use.purpose
    return f"{'to grant it in' if use.sort == Sort.GRANT else 'for'} the task {quoted(use.purpose)}"


def _beyond(account: _Account, uses: Sequence[Use]) -> Iterator[Finding]:
    needed: dict[Permission, set[Scope]] = defaultdict(set)
    for use in uses:
        needed[use.permission].add(use.scope)
        if not account.may(use.permission, ANYWHERE) and account.makes_do(use, ANYWHERE):
            update = [use.permission._replace(verb="update")]
            for each in _instead_of_holding(use) if use.sort == Sort.GRANT else update:
                needed[each].add(use.scope)
    for where, rule in account.rights.rules:
        unused, too_wide = [], []
        for granted in permissions_in(rule):
            scopes = {s for each, found in needed.items() if each.covers(granted) for s in found}
            if not scopes:
                unused.append(granted)
            elif scopes == {Scope.OWN} and where == EVERYWHERE:
                too_wide.append(granted)
        place = _place_of_rule(rule, account)
        if unused:
            used = [each for each in needed if any(granted.covers(each) for granted in unused)]
            message = f"{account.name} may {_listed(unused)}, beyond what was recorded."
            remedy = f"Narrow it to what was used: {_listed(used)}" if used else "Remove that"
            remedy += ", unless a branch that did not run needs it."
            yield Finding(place, "warning", "rights-beyond", message, remedy)
        if too_wide:
            message = f"{account.name} may {_listed(too_wide)} cluster-wide."
            remedy = "Move that to a Role: only the operator's own namespace needs it."
            yield Finding(place, "warning", "rights-beyond", message, remedy)


def _place_of_rule(rule: dict[Any, Any], account: _Account) -> Place:
    """cluster-admin's is in no file."""
    place = place_of(rule)
    return place if place.file != Path() else next(iter(account.rights.places.values()), place)


def _listed(permissions: Iterable[Permission]) -> str:
    verbs: dict[Permission, list[str]] = defaultdict(list)
    for each in sorted(permissions, key=lambda each: each.subject):
        verbs[each.subject].append(each.verb)
    subjects: dict[str, list[str]] = defaultdict(list)
    for subject, these in verbs.items():
        subjects[", ".join(in_order(these))].append(_name(subject))
    return "; ".join(f"{these} {' and '.join(names)}" for these, names in subjects.items())


def _name(subject: Permission) -> str:
    resource, slash, part = subject.resource.partition("/")
    name = subject.url or ".".join(filter(None, [resource, subject.group])) + slash + part
    return f"{name} named {subject.name}" if subject.name else name
