# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every kind of source comes down to."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._rules.objects import Manifest


@dataclass(frozen=True)
class Release:
    """One version of what a vendor ships."""

    manifests: list[Manifest] = field(default_factory=list)
    version: str = ""
    """Empty unless the source states it, as a chart or a bundle does."""
    hooks: list[Manifest] = field(default_factory=list)
    """A chart's hooks, which run at their moment and are not among the manifests."""

    def __add__(self, other: Release) -> Release:
        return Release(
            self.manifests + other.manifests,
            self.version or other.version,
            self.hooks + other.hooks,
        )
