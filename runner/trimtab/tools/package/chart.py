"""A Helm chart. The project's text stays text: only the holes that are cut here become actions."""

import copy
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from trimtab.tools.check.documents import get, items, mappings, text_at
from trimtab.tools.check.workload import OWN_NAMESPACE
from trimtab.tools.editing.yaml_text import dump
from trimtab.tools.package.output import as_yaml, named_files
from trimtab.tools.package.release import Release, namespaces_variable
from trimtab.tools.package.rights import Object, RulesByScope, granting, lacking, subject

_SCHEMA = Path(__file__).parent / "templates/values.schema.json"
_OF_THE_POD: dict[str, Any] = {"imagePullSecrets": [], "nodeSelector": {}, "tolerations": []}
_ELECTS = "or (gt (int .Values.replicas) 1) .Values.shards"
_HELP = {
    "image": "The operator's image.",
    "replicas": "One leads and the others stand by, unless there are shards.",
    "shards": "Share the resources among all replicas. Choose a few for each. 0 is off.",
    "resources": "The runner takes the number of runs at once from the limits.",
    "watchNamespaces": "The namespaces to watch, which must exist. An empty list means {empty}.",
    "clusterWideRights": "Grant the rights in all namespaces, and not only in the watched ones.",
    "installCRDs": "The CRDs are upgraded with the release, and an uninstall keeps them.",
}


def chart_files(release: Release) -> dict[str, str]:
    return _Chart(copy.deepcopy(release)).files()


class _Chart:
    def __init__(self, release: Release) -> None:
        self._release, self._is_cluster_wide = release, release.is_cluster_wide
        # No text can hold its own digest, so nothing of the project's looks like a hole.
        self._token = f"hole{sha256(as_yaml(release.objects).encode()).hexdigest()}x"
        self._holes: list[str] = []
        self._former_home = release.home
        self._home = self._hole("{{ quote $.Release.Namespace }}")
        self._watched = ".Values.watchNamespaces"
        if not self._is_cluster_wide:
            self._watched = f"(default (list .Release.Namespace) {self._watched})"

    def files(self) -> dict[str, str]:
        release = self._release
        rights, objects = release.taken_apart()
        about = {
            "apiVersion": "v2",
            "name": release.name,
            "description": f"The operator for {', '.join(release.kinds)}",
            "type": "application",
            "version": release.version,
            "appVersion": release.version,
        }
        files = {
            "Chart.yaml": dump(about),
            "values.yaml": self._values(),
            "values.schema.json": _SCHEMA.read_text(encoding="utf-8"),
            "templates/rbac.yaml": "".join(self._rbac(rights)),
            "templates/operator.yaml": self._template([self._workload()]),
        }
        for name, group in named_files(objects).items():
            if group[0] in release.crds:
                files[f"templates/{name}"] = _when(".Values.installCRDs", self._crds(group))
            else:
                files[f"templates/{name}"] = self._template(group)
        return files

    def _values(self) -> str:
        workload, settings = self._release.workload, self._release.settings
        is_at_home = set(settings.namespaces) <= {"", OWN_NAMESPACE, self._release.home}
        replicas = get(workload.manifest.content, "spec", "replicas")
        values = {
            "image": workload.container["image"],
            "replicas": 1 if replicas is None else replicas,
            "shards": settings.shards,
            "resources": workload.container.get("resources") or {},
            "watchNamespaces": [] if is_at_home else list(settings.namespaces),
            "clusterWideRights": False,
            "installCRDs": True,
            **{key: workload.pod.get(key) or empty for key, empty in _OF_THE_POD.items()},
        }
        empty = "all" if self._is_cluster_wide else "the release's own"
        return "\n".join(
            (f"# {_HELP[key].format(empty=empty)}\n" if key in _HELP else "") + dump({key: value})
            for key, value in values.items()
        )

    def _workload(self) -> Object:
        workload = self._release.workload
        image = workload.container["image"]
        for key in ("containers", "initContainers"):
            for container in mappings(workload.pod, key):
                if container.get("image") == image:
                    container["image"] = self._hole("{{ quote .Values.image }}")
        workload.manifest.content["spec"]["replicas"] = self._hole("{{ int .Values.replicas }}")
        workload.container["resources"] = self._hole("{{ toJson .Values.resources }}")
        for key in _OF_THE_POD:
            workload.pod[key] = self._hole(f"{{{{ toJson .Values.{key} }}}}")
        watched = self._hole(f'{{{{ join "," {self._watched} | quote }}}}')
        namespaces_variable(workload.container)["value"] = watched
        workload.container["args"] = [*items(workload.container, "args"), *self._arguments()]
        return workload.manifest.content

    def _arguments(self) -> Iterator[str]:
        """Of a repeated flag the last counts, so these override the project's."""
        settings = self._release.project.settings
        if settings is None:
            reason = "This operator is started by a script, so set --shards there"
            yield self._item(".Values.shards", f'{{{{ fail "{reason}" }}}}')
            return
        if not settings.leader_elect:
            yield self._item(_ELECTS, "--leader-elect")
        if not settings.lease_name:
            yield self._item(_ELECTS, f"--leader-election-id={self._release.name}")
        if self._release.home and settings.leader_election_namespace == self._release.home:
            yield self._hole("--leader-election-namespace={{ .Release.Namespace }}")
        # ansible-operator's image lacks this flag, so it is passed only where it matters.
        shards = "--shards={{ int .Values.shards }}"
        yield self._hole(shards) if settings.shards else self._item(".Values.shards", shards)

    def _rbac(self, rights: RulesByScope) -> Iterator[str]:
        release = self._release
        account = subject(release.workload.account, self._home)

        def grant(suffix: str, rules: list[Object], namespace: str | None) -> str:
            # Named after the release's namespace too, so that several can be installed.
            name = self._hole(f'"{release.name}:{{{{ $.Release.Namespace }}}}:{suffix}"')
            return self._template([*granting(name, rules, account, namespace)])

        yield grant("own", rights.own, self._home)
        held = [*rights.own, *rights.cluster]
        elects = "true" if release.settings.leader_elect else _ELECTS
        for suffix, shards, condition in (("leader", 0, elects), ("shards", 1, ".Values.shards")):
            held += (rules := lacking(held, release.lease_needs(shards=shards)))
            yield _when(condition, grant(suffix, rules, self._home))
        yield grant("cluster", rights.cluster, None)
        if rights.watched:
            yield f"{{{{- if or .Values.clusterWideRights (empty {self._watched}) }}}}\n"
            yield grant("watched", rights.watched, None)
            yield f"{{{{- else }}}}\n{{{{- range {self._watched} }}}}\n"
            yield grant("watched", rights.watched, self._hole("{{ quote . }}"))
            yield "{{- end }}\n{{- end }}\n"

    def _crds(self, crds: list[Object]) -> str:
        """Helm never upgrades what is in crds/, so these are templates."""
        for metadata in (crd["metadata"] for crd in crds):
            keep = {"helm.sh/resource-policy": "keep"}
            metadata["annotations"] = (metadata.get("annotations") or {}) | keep
        return self._template(crds)

    def _hole(self, action: str) -> str:
        self._holes.append(action)
        return f"{self._token}{len(self._holes) - 1}"

    def _item(self, condition: str, text: str) -> str:
        """Return a list's item that is there only on a condition."""
        return self._hole(f"{{{{- if {condition} }}}}\n- {text}\n{{{{- end }}}}")

    def _template(self, objects: list[Object]) -> str:
        home = self._former_home
        for obj in objects:
            accounts = [s for s in mappings(obj, "subjects") if s.get("kind") == "ServiceAccount"]
            for part in (obj["metadata"], *accounts):
                if home and text_at(part, "namespace") == home:
                    part["namespace"] = self._home
            (get(obj, "metadata", "labels") or {}).pop("app.kubernetes.io/managed-by", None)

        def fill(found: re.Match[str]) -> str:
            action = self._holes[int(found["number"])]
            if "\n" not in action:
                return f"{found['start'] or ''}{action}"
            return "\n".join(found["margin"] + line for line in action.splitlines())

        text = as_yaml(objects).replace("{{", '{{ "{{" }}')
        return re.sub(rf"(?m)(?P<start>^(?P<margin> *)- )?{self._token}(?P<number>\d+)", fill, text)


def _when(condition: str, text: str) -> str:
    return text and f"{{{{- if {condition} }}}}\n{text}{{{{- end }}}}\n"
