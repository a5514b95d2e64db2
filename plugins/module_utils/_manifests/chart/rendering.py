# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A Helm chart as a source: a folder, an archive or a repository's, rendered for this cluster.

The same chart with the same values gives the same release again, whatever the chart generates.
"""

from __future__ import annotations

import hashlib
import os
import re
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from ..._rules.documents import decode, parse
from ..._rules.errors import InputError, refuse
from ..._rules.objects import CRD, SECRET, Manifest, Object
from ..._task.task import Task
from ..loading import from_text
from ..release import Release, Rendering
from . import values as chart_values
from .cluster_view import ClusterView, resources_of
from .generated import carried_over, differing
from .helm import Helm
from .output import events_of, is_from_crds_folder, manifests_in, split_hooks

_ARCHIVES = (".tgz", ".tar.gz")


@dataclass(frozen=True)
class Past:
    """What is known of the installation that a chart is rendered for."""

    is_installed: bool
    releases: Sequence[Release]
    """What was installed or tried, the latest first."""


Recall = Callable[[str], Past]
"""Looks for the installation in a namespace."""


def chart_options() -> dict[str, Any]:
    return {
        "chart": {
            "type": "dict",
            "options": {
                "name": {"type": "str", "required": True},
                "repo": {"type": "str"},
                "version": {"type": "raw"},
                "username": {"type": "str"},
                "password": {"type": "str", "no_log": True},
                "ca_cert": {"type": "path"},
                "plain_http": {"type": "bool", "default": False},
            },
            "required_together": [("username", "password")],
        },
        "values": {"type": "raw"},  # Ansible would quote what it cannot convert to a dict.
        "values_files": {"type": "list", "elements": "path"},
        "release_name": {"type": "str"},
    }


def is_chart(given: str) -> bool:
    path = Path(given)
    sign = path if path.name == "Chart.yaml" or given.endswith(_ARCHIVES) else path / "Chart.yaml"
    with suppress(OSError):  # Whoever reads it as manifests will say what is wrong.
        return given.startswith("oci://") or (bool(given) and sign.is_file())
    return False


def misplaced_options(params: Mapping[str, Any], parts: Sequence[Release]) -> list[str]:
    """Return what is wrong with the options, given what each source came to."""
    charts = sum(bool(part.rendering) for part in parts)
    if charts > 1:
        return ["src: a task takes one chart, since its values and its name are the task's"]
    if charts or params["state"] == "absent":
        return []
    given = (name for name in ("values", "values_files") if params[name])
    return [f"{name}: is for a chart, and no source is one" for name in given]


def render(task: Task, source: str | Mapping[str, Any], recall: Recall | None) -> Release:
    """Render an entry of `src`, or the option `chart`. Without `recall`, nothing is remembered."""
    values = chart_values.given_values(task.params)
    task.secrets.notice_settings(values)
    namespace = task.params["namespace"] or task.client.default_namespace
    with TemporaryDirectory(prefix="trimtab-chart-") as folder:
        helm = Helm(task.module.get_bin_path("helm"), Path(folder), {*chart_values.words(values)})
        with _blaming(source if isinstance(source, str) else f"chart {source['name']}"):
            chart = _Chart(task, helm, _fetched(helm, source), namespace, values)
            return _remembered(chart, recall(namespace)) if recall else _forgotten(chart)


class _Chart:
    """A chart on this host, with all that it is rendered from."""

    def __init__(
        self, task: Task, helm: Helm, path: Path, namespace: str, values: Mapping[str, Any]
    ) -> None:
        self.task, self._helm, self._path = task, helm, path
        self._values = chart_values.as_text(values)
        about = next(parse(helm.show("chart", path), "Chart.yaml"))[1]
        names = (task.params.get(option) for option in ("release_name", "name", "apply_set"))
        self.rendering = Rendering(
            name=next(filter(None, names), about["name"]),
            namespace=namespace,
            chart=about["name"],
            version=str(about["version"]),
            files=_digest(path),
            values=chart_values.digest(values),
        )
        self.view = ClusterView(task.client)
        self._crds: list[Object] | None = None

    def render(self) -> Release:
        manifests = self._first_rendering() if self._crds is None else self._render(self._crds)
        ordinary, hooks = split_hooks(manifests)
        return Release(ordinary, self.rendering.version, hooks, rendering=self.rendering)

    def _first_rendering(self) -> list[Manifest]:
        """Render, and again if templates should have seen CRDs that the cluster still lacks."""
        try:
            manifests = self._render([])
        except InputError:
            if not (offered := self._offered_crds()):
                raise
            manifests = self._render(offered)
        self._crds = self._unserved([m for m in manifests if is_from_crds_folder(m)])
        return self._render(self._crds) if self._crds else manifests

    def _offered_crds(self) -> list[Object]:
        with suppress(InputError):
            return self._unserved(from_text(self._helm.show("crds", self._path), "crds"))
        return []

    def _unserved(self, manifests: Sequence[Manifest]) -> list[Object]:
        serves = self.task.client.serves
        return [
            crd
            for crd in (m.content for m in manifests if m.ref.group_kind == CRD)
            if not all(serves(version, each["kind"]) for version, each in resources_of(crd))
        ]

    def _render(self, crds: Sequence[Object]) -> list[Manifest]:
        self.view, how = ClusterView(self.task.client, crds), self.rendering
        try:
            with self.view.served() as server:
                files = self._helm.template(
                    self._path,
                    how.name,
                    how.namespace,
                    self._values,
                    server,
                    is_upgrade=how.is_upgrade,
                )
        finally:
            # Helm takes an API group that does not answer for one that is not there.
            if self.view.failure:
                raise self.view.failure
        return [m for name, data in files.items() for m in manifests_in(name, decode(data, name))]


def _remembered(chart: _Chart, past: Past) -> Release:
    same = next((each for each in past.releases if chart.rendering.repeats(each.rendering)), None)
    # A rerun is no upgrade, so it is rendered as it was the first time.
    was_upgrade = same.rendering.is_upgrade if same and same.rendering else True
    chart.rendering = replace(chart.rendering, is_upgrade=past.is_installed and was_upgrade)
    release = chart.render()
    if not same:
        if past.releases:
            _warn_of_new_secrets(chart, release, past.releases[0])
        return release
    if release.has_objects_of(same):
        return release
    time.sleep(1 - time.time() % 1)  # So that a template's `now` differs too.
    second = chart.render()
    manifests = carried_over(release.manifests, second.manifests, same.manifests)
    # A template may make an object only while it cannot find it.
    missing = chart.view.found - {(m.ref.kind, m.ref.name) for m in manifests}
    manifests += [m for m in same.manifests if m.file and (m.ref.kind, m.ref.name) in missing]
    hooks = carried_over(release.hooks, second.hooks, same.hooks)
    return replace(release, manifests=manifests, hooks=hooks)


def _warn_of_new_secrets(chart: _Chart, release: Release, earlier: Release) -> None:
    had = {m.ref.name for m in earlier.manifests if m.ref.group_kind == SECRET}
    secrets = [m for m in release.manifests if m.ref.group_kind == SECRET]
    if any(m.ref.name in had for m in secrets):
        renewed = differing(secrets, chart.render().manifests)
        if names := ", ".join(m.ref.name for m in renewed if m.ref.name in had):
            chart.task.warn(
                f"At each upgrade, the chart generates new content for the Secrets {names}. "
                "To keep a password, give it in values."
            )


def _forgotten(chart: _Chart) -> Release:
    release = chart.render()
    problems = [
        f"{hook}: is a {', '.join(events_of(hook))} hook, which only trimtab.k8s.operator runs"
        for hook in release.hooks
    ]
    # A chart that looks for what it made before will settle once that is there.
    if not problems and not chart.view.has_missed and chart.task.params["state"] == "present":
        problems = [
            f"{manifest}: comes out differently each time. Give what the chart generates in "
            "values, or use trimtab.k8s.operator, which remembers it"
            for manifest in differing(release.manifests, chart.render().manifests)
        ]
    refuse(problems)
    return release


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        refuse([f"{source}: {problem}" for problem in error.problems])


def _fetched(helm: Helm, source: str | Mapping[str, Any]) -> Path:
    if not isinstance(source, str):
        if isinstance(source["version"], float):
            raise InputError("version: put it in quotes, since YAML reads 1.10 as 1.1")
        is_registry = (source["repo"] or source["name"]).startswith("oci://")
        if source["repo"] and not source["repo"].startswith(("http://", "https://", "oci://")):
            raise InputError("repo: expected a URL that starts with https://, http:// or oci://")
        if re.match(r"\w+://[^/]*@", source["repo"] or ""):
            raise InputError("repo: give its login as username and password, which are not shown")
        if not source["repo"] and not is_registry:
            raise InputError("repo: missing. A chart on disk or at a URL belongs in src")
        return helm.pull(source)
    if source.startswith("oci://"):
        return helm.pull({"name": source})
    path = Path(source).absolute()
    return path.parent if path.name == "Chart.yaml" else path


def _digest(chart: Path) -> str:
    """Sum up a chart's files, alike for a folder and for its archive."""
    sums = hashlib.sha256()
    for name, data in sorted(_files(chart)):
        # Packing rewrites Chart.yaml, and leaves out what is hidden.
        if name.name != "Chart.yaml" and not any(part.startswith(".") for part in name.parts):
            sums.update(os.fsencode(name) + hashlib.sha256(data).digest())
    return sums.hexdigest()


def _files(chart: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if chart.is_file():
        with tarfile.open(chart) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                if file := archive.extractfile(member):
                    yield PurePosixPath(member.name.partition("/")[2]), file.read()
        return
    for folder, subfolders, names in os.walk(chart, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for path in (Path(folder, name) for name in names):
            if path.is_file() and os.access(path, os.R_OK):
                yield PurePosixPath(path.relative_to(chart)), path.read_bytes()
