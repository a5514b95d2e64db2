"""All that passes between the controller and a run's process.

From the run come no request body and no answer, and of its output only a bounded, masked share.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.access import Access
from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.kube.discovery import Served
from trimtab.kube.schemas import Edition
from trimtab.model.cause import Version
from trimtab.model.footprint import Footprint, Place, Read
from trimtab.model.objects import GVK, Key, Object
from trimtab.model.ownership import Owner
from trimtab.model.plan import Forecast, Terms
from trimtab.model.snapshot import Snapshot
from trimtab.run.options import Options
from trimtab.run.progress import TaskTime
from trimtab.run.verdict import Verdict

# From the controller.


class ApiAccess(NamedTuple):
    """The credentials and the endpoint that work. Sent again whenever either changes."""

    access: Access
    turn: int


@dataclass(frozen=True, kw_only=True)
class Order:
    """The first message: all that the run needs."""

    ident: str
    owner: Owner
    resource: Object = field(repr=False)
    """As it is once the finalizer and the status are in place."""
    watch: Watch
    options: Options
    settings: Settings
    directory: Path
    finalizing: bool
    began: float
    """On the monotonic clock."""
    record: Mapping[str, Any] | None
    """The opening of the run's record, if one is to be kept."""
    environment: Mapping[str, str]

    lease: str
    api: ApiAccess = field(repr=False)
    served: Served
    schema: Edition | None
    followed: Collection[Place]
    """Kinds that are followed already, so that the run need not ask and wait."""

    token: str = field(repr=False)
    authority: bytes
    certificate: bytes = field(repr=False)
    """The proxy's, with its key."""
    plan: Terms | None = None


class Reply(NamedTuple):
    number: int
    began: bool = False
    """For `Follow`: the kind had not been followed until now."""


class Replay(NamedTuple):
    """A viewer has come in the middle of the run, and is to get the transcript so far."""


# From the run.


class Follow(NamedTuple):
    """Watch this kind. It gets a reply, since the watch must start before the read."""

    number: int
    gvk: GVK
    namespace: str
    read: Read | None = None
    """An input, whose changes are to start runs."""
    inputs: Mapping[Key, Snapshot] = {}
    """How inputs looked when they were read."""


class Renew(NamedTuple):
    """The server has refused the credentials. It gets an `ApiAccess`, and then a reply."""

    number: int


class Writing(NamedTuple):
    """A watch may show a write before its answer comes, and to other resources than the run's."""

    target: Key


class Wrote(NamedTuple):
    """One for each `Writing`, whatever came of it."""

    target: Key
    versions: Sequence[Version]
    created: Mapping[Key, Snapshot]
    """The new dependents."""
    lets_go: bool
    """The run itself has deleted its resource, or has removed the finalizer."""


class Logged(NamedTuple):
    level: str
    message: str
    fields: Mapping[str, Any]
    once: bool = False
    """It is about a standing state, and other runs will say the same."""


class Text(NamedTuple):
    """For standard output."""

    text: str


class Printed(NamedTuple):
    """Entries of the transcript."""

    first: int
    """The number of the first entry. Those before it were not kept."""
    entries: list[str]


class Replayed(NamedTuple):
    printed: Printed


class AtTask(NamedTuple):
    task: str


class Silent(NamedTuple):
    task: str
    seconds: float


Line = Logged | Text | Printed | Replayed | AtTask | Silent


class Output(NamedTuple):
    lines: Sequence[Line]


@dataclass(frozen=True)
class Report:
    """The last message. Without it the run has failed, and the resource is run again."""

    verdict: Verdict
    seconds: float
    requeue_after: float | None = None
    footprint: Footprint = field(default_factory=Footprint)
    write_count: int = 0
    slowest: tuple[TaskTime, ...] = ()
    ordinary_path: Mapping[str, int] = field(default_factory=dict)
    stopped: bool = False
    """The play was cancelled, so that the verdict says nothing of the role."""
    profile: Mapping[str, Any] | None = None

    responses: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    served: Served = field(default_factory=dict)
    schema: Edition | None = None
    """These two are what the run had to ask the server for, and the next need not."""
    forecast: Forecast | None = None
    """Of a plan's run."""

    @property
    def outcome(self) -> str:
        if not self.verdict.succeeded:
            return "failed"
        return "succeeded" if self.requeue_after is None else "requeued"


def failure(message: str, seconds: float) -> Report:
    """Report a failure that is none of Ansible's."""
    return Report(Verdict(False, message, (), None), seconds, footprint=Footprint(complete=False))
