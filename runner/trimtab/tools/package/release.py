"""One version of an operator: its objects, with its image and with no right wider than need be."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.crds import crd_of
from trimtab.tools.check.documents import get, items, mappings, text_at
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.reading import Project, errors_among, refuse
from trimtab.tools.check.usage import Usage
from trimtab.tools.check.workload import OWN_NAMESPACE, Workload
from trimtab.tools.package.collecting import shipped
from trimtab.tools.package.rights import (
    Object,
    Rights,
    granting,
    is_only_for,
    lacking,
    read_recorded,
    subject,
)
from trimtab.tools.package.scopes import Rule, split_by_scope, split_leases

_NUMBER = "(?:0|[1-9][0-9]*)"
_STAGE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_STAGE}(?:\.{_STAGE})*)?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_IMAGE = re.compile(
    r"(?:(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-f:]+\])(?::[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*(?<=[a-z0-9])"
    r"(?::\w[\w.-]{0,127})?(?:@[a-z0-9]+:[0-9a-f]{32,})?",
    re.ASCII,
)
_LONGEST_LABEL = 63


@dataclass
class Release:
    name: str
    version: str
    project: Project
    manifests: list[Manifest]
    workload: Workload

    @classmethod
    def of(cls, project: Project, image: str, version: str, recorded: Path | None) -> Self:
        version = _checked(image, version)
        # What a kustomization skipped would be missing from the package.
        refuse([*project.manifests.gaps, *errors_among(project.watches.findings)])
        manifests = shipped(project, project.workload) if project.workload else []
        if not (workload := Workload.find(manifests)):
            raise TrimtabError(
                "Nothing was written, because no Deployment runs this operator. "
                "Keep its manifests in config/, as `trimtab init` does."
            )
        release = cls(_name_of(workload), version, project, manifests, workload)
        release._stamp(image)
        if recorded:
            release._grant_only(*read_recorded(recorded))
        release._keep_leases_at_home()
        return release

    @property
    def objects(self) -> list[Object]:
        return [each.content for each in self.manifests]

    @property
    def crds(self) -> list[Object]:
        return [each for each in self.objects if each["kind"] == "CustomResourceDefinition"]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(watch.kind for watch, _ in self.project.watches.entries))

    @property
    def home(self) -> str:
        """The operator's namespace, or "" if the project leaves that open."""
        return self.workload.manifest.namespace

    @property
    def settings(self) -> Settings:
        return self.project.settings or Settings(environment=self.workload.environment, relay=False)

    @property
    def is_cluster_wide(self) -> bool:
        """Whether the project's own manifests watch all namespaces."""
        wide = [rule for place, rule in self._rights().rules if place == rbac.EVERYWHERE]
        is_granted = self._lets_it_watch(wide) or not self._rights().rules
        return self.settings.namespaces == ("",) and is_granted

    @property
    def can_be_confined(self) -> bool:
        """A cluster-scoped resource's dependents may be in any namespace."""
        watched = [
            (watch, crd_of(watch, self.manifests)) for watch, _ in self.project.watches.entries
        ]
        return not any(rbac.is_cluster_scoped(*each) for each in watched)

    def taken_apart(self) -> tuple[Rights, list[Object]]:
        """Return the rights, and the objects less those that grant them and the operator itself."""
        rights, grants = Rights(), self._own_grants()
        is_divisible = self.is_cluster_wide and self.can_be_confined
        for grant in grants:
            if grant.namespace == rbac.EVERYWHERE:
                local, wide = split_by_scope(grant.rules, self.crds)
                rights.watched += local if is_divisible else []
                rights.cluster += wide if is_divisible else grant.rules
            elif self._lets_it_watch(grant.rules) or not self._is_local(grant):
                rights.watched += [rule for rule in grant.rules if rule not in rights.watched]
            else:
                rights.own += grant.rules
        gone = [self.workload.manifest, *(m for g in grants for m in (g.role, g.binding))]
        return rights, [
            each.content
            for each in self.manifests
            if each not in gone and (each.kind, each.name) != ("Namespace", self.home)
        ]

    def lease_needs(self, *, shards: int) -> list[rbac.Need]:
        """Return what an election takes, also in a project that holds none."""
        name = self.settings.lease_name or self.name
        settings = replace(self.settings, leader_elect=True, leader_election_id=name, shards=shards)
        needs = rbac.needs_of([], [], self.workload, settings)
        return [n for n in needs if n.resource == "leases" and n.severity == "error"]

    def _rights(self) -> rbac.Rights:
        return rbac.rights_of(self.workload, self.manifests)

    def _needs(self) -> list[rbac.Need]:
        watches = [watch for watch, _ in self.project.watches.entries]
        return list(rbac.needs_of(watches, self.manifests, self.workload, self.settings))

    def _lets_it_watch(self, rules: list[Rule]) -> bool:
        """Only a custom kind tells: a role for leader election may name ConfigMaps too."""
        needs = [need for need in self._needs() if "watch" in need.verbs.split()]
        telling = [need for need in needs if "." in need.group] or needs
        return any(not lacking(rules, [need._replace(verbs="watch")]) for need in telling)

    def _is_local(self, grant: rbac.Grant) -> bool:
        return grant.namespace == self.workload.namespace

    def _own_grants(self) -> list[rbac.Grant]:
        """Leave out what is shared, or is for a namespace that is neither watched nor its own."""
        places = (rbac.EVERYWHERE, self.workload.namespace, *self.settings.namespaces)
        grants = self._rights().grants
        fixed = [g.role for g in grants if g.namespace not in places]
        return [g for g in grants if g.role not in fixed and is_only_for(g, self.objects)]

    def _stamp(self, image: str) -> None:
        before = self.workload.container.get("image")
        for key in ("containers", "initContainers"):
            for container in mappings(self.workload.pod, key):
                if container.get("image") == before:
                    container["image"] = image
        metadata = self.workload.manifest.content["metadata"]
        label = {"app.kubernetes.io/version": self.version.replace("+", "_")}
        metadata["labels"] = (metadata.get("labels") or {}) | label

    def _grant(self, name: str, rules: list[Rule], namespace: str | None) -> None:
        account = subject(self.workload.account, self.home)
        if rules and namespace != self.home and not self.home:
            raise TrimtabError(
                "Nothing was written, because rights outside the operator's namespace need its "
                "name. Set `namespace` in the kustomization, or on the Deployment."
            )
        place = self.manifests.index(self.workload.manifest)
        self.manifests[place:place] = map(Manifest, granting(name, rules, account, namespace))

    def _grant_only(self, own: list[Rule], others: list[Rule]) -> None:
        """Put recorded rules in the place of the project's."""
        grants, is_cluster_wide = self._own_grants(), self.is_cluster_wide
        if self._rights().is_partial or len(grants) < len(self._rights().grants):
            raise TrimtabError(
                "Nothing was written, because --rights cannot replace a role that is shared, "
                "aggregated, in a third namespace or not in the project. Unbind it, or edit the "
                "project's RBAC by what `trimtab check --rights` lists."
            )
        # A recording misses what the runner does only now and then, such as an Event on a failure.
        needs = self._needs()
        own = [*own, *lacking([*own, *others], (n for n in needs if n.resource == "leases"))]
        others = [*others, *lacking(others, (n for n in needs if n.resource != "leases"))]
        gone = [each for grant in grants for each in (grant.role, grant.binding)]
        self.manifests = [each for each in self.manifests if each not in gone]
        self._grant(f"{self.name}-leases", own, self.home)
        if is_cluster_wide or not self.can_be_confined:
            self._grant(self.name, others, None)
            return
        local, wide = split_by_scope(others, self.crds)
        self._grant(self.name, wide, None)
        for namespace in self.settings.namespaces:
            self._grant(
                self.name, local, self.home if namespace in ("", OWN_NAMESPACE) else namespace
            )

    def _keep_leases_at_home(self) -> None:
        elsewhere = self.settings.leader_election_namespace not in ("", self.workload.namespace)
        wide = [grant for grant in self._own_grants() if grant.namespace == rbac.EVERYWHERE]
        if elsewhere or not any(split_leases(g.rules)[0] for g in wide) or self._roles_use_leases():
            return
        moved: list[Rule] = []
        for grant in wide:
            leases, grant.role.content["rules"] = split_leases(grant.rules)
            moved += leases
        for local in filter(self._is_local, self._own_grants()):
            if local.role.kind == "Role" and split_leases(local.rules)[0]:
                local.role.content["rules"] += [rule for rule in moved if rule not in local.rules]
                return
        taken = {each.name for each in self.manifests if each.kind in ("Role", "RoleBinding")}
        name = f"{self.name}-leases"
        self._grant(f"{name}-moved" if name in taken else name, moved, self.home)

    def _roles_use_leases(self) -> bool:
        """A role may make Leases, or grant rights to them, in its resource's namespace."""
        for watch, _ in self.project.watches.entries:
            usage = Usage.of(watch, self.project.watches.runs.get(watch.gvk, []))
            if watch.kind == "Lease" or {"Lease", "leases"} & (usage.words | usage.mentioned):
                return True
        return False


def _checked(image: str, version: str) -> str:
    problems = []
    if not _IMAGE.fullmatch(image):
        problems.append(f"--image: {image!r} is not an image, such as example.com/site:1.2.0.")
    plain = version.removeprefix("v")
    if not _SEMVER.fullmatch(plain) or len(plain) > _LONGEST_LABEL or plain.endswith("-"):
        problems.append(f"--version: {version!r} is not a semantic version, such as 1.2.0.")
    if problems:
        raise TrimtabError("\n".join(problems))
    return plain


def _name_of(workload: Workload) -> str:
    stated = text_at(documents.read_or_nothing(Path("PROJECT")), "projectName")
    return stated or workload.manifest.name.removesuffix("-controller-manager")


def namespaces_variable(container: Object) -> Object:
    """Return the container's WATCH_NAMESPACE, emptied, for the caller to fill in."""
    others = [each for each in items(container, "env") if get(each, "name") != "WATCH_NAMESPACE"]
    container["env"] = [variable := {"name": "WATCH_NAMESPACE"}, *others]
    return variable
