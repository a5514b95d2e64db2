# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the options that name sources into one release, whatever form the vendor ships it in."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .._rules.errors import InputError, refuse
from .._rules.objects import CRD, Manifest, dig
from .._task.task import Task
from . import bundle, download, selection, shipment
from .chart import rendering as charts
from .images import with_images
from .loading import load as read
from .release import Release


def source_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.sources`."""
    return {
        "src": {"type": "list", "elements": "path"},
        "remote_src": {"type": "bool"},
        "checksum": {"type": "str"},
        "images": {"type": "dict"},
        "target_namespaces": {"type": "list", "elements": "str"},
        "profile": {"type": "str"},
        "feature_set": {"type": "str", "choices": list(selection.FEATURE_SETS)},
        "feature_gates": {"type": "list", "elements": "str"},
        "capabilities": {"type": "list", "elements": "str"},
        **charts.chart_options(),
    }


def load(
    task: Task, recall: charts.Recall | None = None, *, filter_payloads_only: bool = False
) -> Release:
    """Return what `src` holds, then what `definition` does. All problems are reported at once.

    With `filter_payloads_only`, OpenShift's annotations mean nothing outside a release payload.
    """
    params = task.params
    _check_what_checksum_is_for(params)
    reader = _Reader(task, recall, filter_payloads_only)
    with shipment.unpacked(params) as folder:
        try:
            release = _named_by_original(reader.everything, copy=folder, original="")
        except InputError as error:
            if missing := shipment.not_found(params):
                error.details[shipment.NOT_FOUND] = missing
            raise
    if params["state"] == "absent":
        return release
    _check_installable(task, release)
    return with_images(release, params["images"]) if params["images"] else release


@dataclass(frozen=True)
class _Reader:
    task: Task
    recall: charts.Recall | None
    filter_payloads_only: bool

    def everything(self) -> Release:
        task, params = self.task, self.task.params
        problems: list[str] = []
        parts = [charts.render(task, params["chart"], self.recall)] if params["chart"] else []
        for given in params["src"] or ():
            try:
                parts.append(self._url(given) if download.is_url(given) else self._local(given))
            except InputError as error:
                problems += error.problems
        problems = problems or charts.misplaced_options(params, parts)
        try:
            parts.append(Release(read(task.module, (), params.get("definition"))))
        except InputError as error:
            problems += error.problems
        refuse(problems)
        return sum(parts, Release())

    def _url(self, url: str) -> Release:
        params = self.task.params
        with TemporaryDirectory() as folder:
            path = str(download.download(url, params["checksum"], Path(folder), params["timeout"]))
            return _named_by_original(lambda: self._path(path), path, download.shown(url))

    def _local(self, given: str) -> Release:
        params = self.task.params
        if params["checksum"] and len(params["src"]) == 1 and os.path.lexists(given):
            download.verify(Path(given), params["checksum"])
        return self._path(given)

    def _path(self, given: str) -> Release:
        task, path = self.task, Path(given)
        if charts.is_chart(given):
            return charts.render(task, given, self.recall)
        if given and bundle.is_bundle(path):
            return bundle.render(task, path, can_take_over=self.recall is not None)
        manifests = read(task.module, [given])
        if self.filter_payloads_only and not selection.is_payload(path, manifests):
            return Release(manifests)
        return selection.select(task, path, manifests)


def _named_by_original(read_copy: Callable[[], Release], copy: str, original: str) -> Release:
    """Read a temporary copy, and have every message name what the user gave instead."""
    if not copy:
        return read_copy()

    def named(text: str) -> str:
        return text.replace(copy, original)

    def renamed(manifest: Manifest) -> Manifest:
        return replace(manifest, origin=named(manifest.origin))

    try:
        release = read_copy()
    except InputError as error:
        raise InputError(named(str(error)), [*map(named, error.problems)]) from None
    return replace(
        release,
        manifests=[*map(renamed, release.manifests)],
        needs=[replace(need, origin=named(need.origin)) for need in release.needs],
        left_out=[(renamed(manifest), reason) for manifest, reason in release.left_out],
    )


def _check_what_checksum_is_for(params: dict[str, Any]) -> None:
    entries: list[str] = params["src"] or []
    is_one_path = len(entries) == 1 and "://" not in entries[0]
    if params["checksum"] and not is_one_path and sum(map(download.is_url, entries)) != 1:
        raise InputError(
            "checksum: is for the one HTTP URL or file in src. With several, end each URL in "
            "#sha256=<digest>"
        )


def _check_installable(task: Task, release: Release) -> None:
    if release.left_out and not release.manifests:
        refuse(
            [
                f"{each}: {reason}, and nothing else is left to apply"
                for each, reason in release.left_out
            ]
        )
    provided = [
        (dig(crd.content, "spec", "group"), dig(crd.content, "spec", "names", "kind"))
        for crd in release.manifests
        if release.needs and crd.ref.group_kind == CRD
    ]
    refuse(
        [
            f"{need.origin}: needs the kind {need.kind} in {need.api_version}, which the cluster "
            "does not serve. Install what provides it first"
            for need in release.needs
            if (need.api_version.rpartition("/")[0], need.kind) not in provided
            and not task.client.serves(need.api_version, need.kind)
        ]
    )
