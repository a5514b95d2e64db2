# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every kind of source comes down to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._rules.objects import Manifest, Object


@dataclass(frozen=True)
class Rendering:
    """What a chart was rendered from. `files` and `values` are digests."""

    name: str
    namespace: str
    chart: str
    version: str
    values: str
    files: str = ""
    """Empty for what Helm installed, where the version has to vouch for them."""
    is_upgrade: bool = False

    def repeats(self, earlier: Rendering | None) -> bool:
        if not earlier or earlier.files not in ("", self.files):
            return False
        return self == replace(earlier, files=self.files, is_upgrade=self.is_upgrade)


@dataclass(frozen=True)
class Need:
    """A kind that a source relies on without providing it."""

    api_version: str
    kind: str
    origin: str


@dataclass(frozen=True)
class Release:
    """One version of what a vendor ships."""

    manifests: list[Manifest] = field(default_factory=list)
    version: str = ""
    """Empty unless the source states it, as a chart or a bundle does."""
    hooks: list[Manifest] = field(default_factory=list)
    """A chart's hooks, which run at their moment and are not among the manifests."""
    rendering: Rendering | None = None
    needs: list[Need] = field(default_factory=list, kw_only=True)
    left_out: list[tuple[Manifest, str]] = field(default_factory=list, kw_only=True)
    """A payload's manifests that are not for this cluster, each with the reason."""

    def __add__(self, other: Release) -> Release:
        return Release(
            self.manifests + other.manifests,
            self.version or other.version,
            self.hooks + other.hooks,
            self.rendering or other.rendering,
            needs=self.needs + other.needs,
            left_out=self.left_out + other.left_out,
        )

    def has_objects_of(self, other: Release) -> bool:
        """Say whether two releases hold the same objects and hooks, in whatever order."""
        sides = ((self.manifests, other.manifests), (self.hooks, other.hooks))
        return all(_contents(ours) == _contents(theirs) for ours, theirs in sides)


def _contents(manifests: list[Manifest]) -> list[Object]:
    return [manifest.content for manifest in sorted(manifests, key=lambda each: each.ref)]
