"""Copies a kustomization and the files that it names, less what needs the network or a plugin."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.kustomize import KUSTOMIZATIONS
from trimtab.tools.check import documents
from trimtab.tools.check.documents import UnreadableError, items, place_of, text_at, texts_in
from trimtab.tools.check.findings import Place
from trimtab.tools.check.manifests import Manifest, Manifests, objects_in

_RESOURCES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_PATCHES = ("patches", "patchesJson6902", "patchesStrategicMerge")
_CHARTS = ("helmCharts", "helmChartInflationGenerator")
_REMOTE = re.compile(r"\S*(://|@\S+:|\?(ref|version)=)|github\.com[/:]")
_BY_HAND = "Check what it adds or changes yourself, or keep that in the project as plain YAML."


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # text that is no path may be too long for one
        return False


def file_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATIONS if _is_file(folder / name)), None)


class OfflineCopy:
    """What it leaves out is reported to `found`."""

    def __init__(self, root: Path, scratch: Path, found: Manifests) -> None:
        self.resources: list[Manifest] = []
        """As their files have them."""
        self.patches: list[Any] = []
        self._scratch, self._found = scratch, found
        self._copy_kustomization(root, ())

    def path_of(self, original: Path) -> Path:
        # The whole path is kept, since a base may lie above the project.
        return self._scratch.joinpath(*Path(os.path.normpath(original.absolute())).parts[1:])

    def _copy_kustomization(self, file: Path, parents: tuple[Path, ...]) -> bool:
        if file.resolve() in parents:
            problem = "This kustomization includes itself."
            self._found.report(Place(file), "error", problem, "Break the cycle.")
            return False
        if (contents := self._found.read(file)) is None:
            return False
        kustomization, above = contents[0] if contents else {}, (*parents, file.resolve())
        if isinstance(kustomization, dict):
            self._leave_out_charts(kustomization)
            for key in (*_RESOURCES, *_PLUGINS, *_PATCHES):
                if entries := items(kustomization, key):
                    kustomization[key] = [e for e in entries if self._keeps(file, key, e, above)]
            self._copy_named_files(kustomization, file.parent)
            if not parents:
                kustomization["buildMetadata"] = ["originAnnotations"]
        self._write(file, json.dumps(kustomization, ensure_ascii=False, default=str))
        return True

    def _leave_out_charts(self, kustomization: dict[Any, Any]) -> None:
        for key in filter(kustomization.get, _CHARTS):
            problem = "Skipped the Helm charts, since the check is offline."
            self._found.report(place_of(kustomization, key), "warning", problem, _BY_HAND)
            del kustomization[key]

    def _keeps(self, file: Path, key: str, entry: Any, parents: tuple[Path, ...]) -> bool:
        if (name := text_at(entry, "path") or text_at(entry)) and "\n" not in name:
            if not (path := self._existing(file.parent, name)):
                return False
            if inner := file_in(path):
                return self._copy_kustomization(inner, parents)
            if (contents := self._found.read(path)) is None:
                return False
        else:
            contents = _inline(text_at(entry, "patch") or name)
        if key in _RESOURCES:
            self.resources += objects_in(contents)
            return True
        if key in _PLUGINS and not all(map(_is_built_in, contents)):
            problem = "Skipped this plugin, since the check runs no program of the project's."
            self._found.report(place_of(name), "warning", problem, _BY_HAND)
            return False
        self.patches += contents
        self._copy_named_files(contents, file.parent)
        return True

    def _existing(self, folder: Path, name: str) -> Path | None:
        path = Path(os.path.normpath(folder / name))
        if _is_file(path) or file_in(path):
            return path
        if _REMOTE.match(name):
            problem = f"Skipped {name}, since the check is offline."
            self._found.report(place_of(name), "warning", problem, _BY_HAND)
        else:
            problem = f"{path} is neither a file nor a folder with a kustomization."
            remedy = "Correct the path, or remove the entry."
            self._found.report(place_of(name), "error", problem, remedy)
        return None

    def _copy_named_files(self, settings: Any, folder: Path) -> None:
        """Many fields name a file, some as `key=file`. A copy too many does no harm."""
        for text in texts_in(settings):
            for path in filter(_is_file, (folder / text, folder / text.partition("=")[2])):
                try:
                    self._write(path, documents.read_text(path))
                except UnreadableError:  # a generator's file may be binary
                    with suppress(OSError):
                        shutil.copyfile(path, self._place_for(path))

    def _write(self, original: Path, text: str) -> None:
        self._place_for(original).write_text(text, encoding="utf-8", errors="replace")

    def _place_for(self, original: Path) -> Path:
        (copy := self.path_of(original)).parent.mkdir(parents=True, exist_ok=True)
        return copy


def _is_built_in(plugin: Any) -> bool:
    return text_at(plugin, "apiVersion") == "builtin" and "Helm" not in text_at(plugin, "kind")


def _inline(text: str) -> list[Any]:
    start = place_of(text)
    try:  # a block of text begins on the line below its key
        return documents.parse_manifests(text, start._replace(line=start.line + ("\n" in text)))
    except UnreadableError:  # kustomize will say so
        return []
