"""One version of an operator: the project's objects, with its image."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.model.rights import RBAC
from trimtab.tools.check import documents, rbac
from trimtab.tools.check.crds import crd_of
from trimtab.tools.check.documents import get, items, mappings, text_at
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.reading import Project, errors_among, refuse
from trimtab.tools.check.workload import Workload
from trimtab.tools.package.collecting import shipped
from trimtab.tools.package.rights import (
    Object,
    RulesByScope,
    is_only_for,
    lacking,
)
from trimtab.tools.package.scopes import Rule, split_by_scope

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
    def of(cls, project: Project, image: str, version: str) -> Self:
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
        wide = [rule for place, rule in self.rights().rules if place == rbac.EVERYWHERE]
        is_granted = self._lets_it_watch(wide) or not self.rights().rules
        return self.settings.namespaces == ("",) and is_granted

    @property
    def can_be_confined(self) -> bool:
        """Whether Roles in the watched namespaces can stand in for a ClusterRole.

        A cluster-scoped resource's dependents may be anywhere, and whoever grants a right in all
        namespaces must hold it there.
        """
        grant = rbac.Need(RBAC, "clusterrolebindings", "create", "", "")
        watched = [
            (watch, crd_of(watch, self.manifests)) for watch, _ in self.project.watches.entries
        ]
        is_global = any(rbac.is_cluster_scoped(*each) for each in watched)
        return not is_global and bool(self.rights().missing(grant))

    def taken_apart(self) -> tuple[RulesByScope, list[Object]]:
        """Return the rights, and the objects less those that grant them and the operator itself."""
        rights, grants = RulesByScope(), self.own_grants()
        is_divisible = self.is_cluster_wide and self.can_be_confined
        for grant in grants:
            if grant.namespace == rbac.EVERYWHERE:
                local, wide = split_by_scope(grant.rules, self.crds)
                rights.watched += local if is_divisible else []
                rights.cluster += wide if is_divisible else grant.rules
            elif self._lets_it_watch(grant.rules) or not self.is_local(grant):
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

    def rights(self) -> rbac.Rights:
        return rbac.rights_of(self.workload, self.manifests)

    def needs(self) -> list[rbac.Need]:
        watches = [watch for watch, _ in self.project.watches.entries]
        return list(rbac.needs_of(watches, self.manifests, self.workload, self.settings))

    def _lets_it_watch(self, rules: list[Rule]) -> bool:
        """Only a custom kind tells: a role for leader election may name ConfigMaps too."""
        needs = [need for need in self.needs() if "watch" in need.verbs.split()]
        telling = [need for need in needs if "." in need.group] or needs
        return any(not lacking(rules, [need._replace(verbs="watch")]) for need in telling)

    def is_local(self, grant: rbac.Grant) -> bool:
        return grant.namespace == self.workload.namespace

    def own_grants(self) -> list[rbac.Grant]:
        """Leave out what is shared, or is for a namespace that is neither watched nor its own."""
        places = (rbac.EVERYWHERE, self.workload.namespace, *self.settings.namespaces)
        grants = self.rights().grants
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
    name = stated or workload.manifest.name.removesuffix("-controller-manager")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", name):
        source = "projectName in PROJECT" if stated else "the Deployment's name"
        raise TrimtabError(f"{name!r} cannot name a package. Make {source} a DNS name.")
    return name


def namespaces_variable(container: Object) -> Object:
    """Return the container's WATCH_NAMESPACE, emptied, for the caller to fill in."""
    others = [each for each in items(container, "env") if get(each, "name") != "WATCH_NAMESPACE"]
    container["env"] = [variable := {"name": "WATCH_NAMESPACE"}, *others]
    return variable
