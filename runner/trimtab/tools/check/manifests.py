"""A project's manifests, and what kept any of them from being read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trimtab.tools.check import documents
from trimtab.tools.check.documents import UnreadableError, items, text_at
from trimtab.tools.check.findings import Finding, Place, Severity


@dataclass(eq=False)
class Manifest:
    content: dict[Any, Any]

    @property
    def kind(self) -> str:
        return text_at(self.content, "kind")

    @property
    def name(self) -> str:
        return text_at(self.content, "metadata", "name")

    @property
    def namespace(self) -> str:
        return text_at(self.content, "metadata", "namespace")


@dataclass
class Manifests:
    deployed: list[Manifest] = field(default_factory=list)
    crds: list[Manifest] = field(default_factory=list)
    """Also those that the kustomization leaves out: CRDs are often installed apart."""
    is_kustomized: bool = False
    gaps: list[Finding] = field(default_factory=list)
    """Each says why `deployed` may not be all that the cluster gets."""

    def report(self, place: Place, severity: Severity, problem: str, remedy: str) -> None:
        self.gaps.append(Finding(place, severity, "manifests", problem, remedy))

    def read(self, file: Path) -> list[Any] | None:
        """Return a file's documents, or report why there are none."""
        try:
            return documents.read_manifests(file)
        except UnreadableError as error:
            self.report(error.place, "error", error.problem, error.remedy)
            return None


def objects_in(contents: list[Any]) -> Iterator[Manifest]:
    for content in contents:
        listed = items(content, "items") if text_at(content, "kind").endswith("List") else None
        yield from (Manifest(each) for each in listed or [content] if text_at(each, "kind"))
