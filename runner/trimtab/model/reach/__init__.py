"""The one rule of what reaches outside the Kubernetes API, and by what.

It is an allow-list. A name here means the copy that Ansible or the named collection ships: a user's
own plugin of the same short name has no collection in its name, and so is unknown.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, Self

REPORT_VARIABLE = "TRIMTAB_REACH"
"""Names the file to which a play reports. Without it, nothing is observed."""
PROJECT_VARIABLE = "TRIMTAB_PROJECT"
"""The project's folders, as a search path."""
_REFUSAL_VARIABLE = "TRIMTAB_REFUSE"


class Sort(StrEnum):
    CLOCK = "clock"
    CHANCE = "chance"
    MACHINE = "machine"
    """Reads a file outside the project, a gathered fact or a variable that is new in each run."""
    RENDERING = "rendering"
    """Has helm or kustomize render local files."""
    DETOUR = "detour"
    """Goes around the run's proxy, or to another host or user."""
    OTHER = "other"
    """May do anything."""


LOOKS_ONLY = frozenset({Sort.CLOCK, Sort.CHANCE, Sort.MACHINE, Sort.RENDERING})
"""These make a run's result uncertain, but change nothing."""


class Reach(NamedTuple):
    sort: Sort
    means: str
    """For people."""
    plugin: str = ""


class Use(NamedTuple):
    """What one call goes by, besides its arguments and the API."""

    reach: Reach | None = None
    paths: Sequence[str] = ()
    """Files that it reads itself. Those that Ansible's loader reads for it are seen there."""
    manifests: Sequence[str] = ()
    """Likewise, but each may turn out to be a chart or a kustomization."""
    variables: Sequence[str] = ()
    """Of the environment."""
    sets_metric: bool = False
    """A metric lives in the runner's memory, so only a play brings it back or moves it on."""


class Refusal(NamedTuple):
    """Which calls a play is kept from making."""

    sorts: Collection[Sort] = ()
    allowed: Collection[str] = ()
    """Exceptions: names of tasks, and short or full names of plugins."""
    muted: Collection[str] = ()
    """Modules that are passed over without a word, since nothing in the cluster depends on them."""

    @property
    def environment(self) -> dict[str, str]:
        return {_REFUSAL_VARIABLE: json.dumps(list(map(sorted, self)))}

    @classmethod
    def given_in(cls, environment: Mapping[str, str]) -> Self:
        return cls(*json.loads(environment.get(_REFUSAL_VARIABLE) or "[]"))

    def covers(self, reach: Reach, task: str) -> bool:
        names = filter(None, (task, reach.plugin, reach.plugin.rpartition(".")[2]))
        return reach.sort in self.sorts and not any(name in self.allowed for name in names)
