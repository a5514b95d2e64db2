"""What the rest of the runner knows about running Ansible."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, Protocol

Event = Mapping[str, Any]
"""One job event, in ansible-runner's format."""

DISK_FULL = "No space left on the device that holds"
"""How the problem of a job begins that has filled one of the engine's folders."""


@dataclass(frozen=True)
class Playbook:
    path: Path


@dataclass(frozen=True)
class Role:
    path: Path


Content = Playbook | Role


class Api(NamedTuple):
    """How a job reaches Kubernetes. All jobs of one engine reach the same API."""

    module_url: str
    """For modules and lookups. It needs no credential besides."""
    url: str
    """For any other program, with `authority` in base64 and `token`."""
    authority: str = ""
    token: str = ""


@dataclass(frozen=True)
class Job:
    ident: str
    """Names the run's folder under `artifacts/`."""
    directory: Path
    """The resource's run directory. One job uses it at a time."""
    content: Content
    variables: Mapping[str, Any] = field(default_factory=dict)
    """Extra vars. `{"__ansible_unsafe": text}` stands for text that must not be templated."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Laid over the engine's own environment, for this job alone."""
    verbosity: int = 0
    arguments: tuple[str, ...] = ()
    """More arguments for `ansible-playbook`."""
    api: Api | None = field(default=None, repr=False)
    label: Any = None
    """The caller's own, to choose jobs by in `Engine.end_async_tasks`."""


@dataclass(frozen=True)
class Exit:
    code: int
    """Ansible's exit code, or the negated signal that killed it."""
    problem: str | None = None
    """A cause that only the engine can see, such as a full disk."""
    ordinary_path: Mapping[str, int] = field(default_factory=dict)
    """How often the fast path stepped aside, by reason."""
    goes_on: bool = False
    """Whether `async` tasks of the job are still running."""
    cancelled: bool = False


class Companion(NamedTuple):
    """A process beside the recorder, which makes the job and takes its events.

    It is a fork that calls `main(keeper, deadline, *descriptors)` of the engine's companion module,
    and talks to `keeper` as the caller of `Engine.run` would.
    """

    deadline: int
    """The descriptor of a `SharedDeadline`, past which the job is cancelled."""
    descriptors: tuple[int, ...]
    label: Any = None
    """As for a job."""


class Engine(Protocol):
    async def start(self) -> None:
        """Get ready to run jobs."""

    async def run(self, job: Job, on_event: Callable[[Event], None]) -> Exit:
        """Run one job, passing on its events as they happen. Jobs may run side by side.

        Only its `async` tasks may outlast the call. Cancelling the call kills the job's whole
        process tree, those too, before the call ends.
        """

    async def run_with(self, companion: Companion) -> Exit:
        """Like `run`, but the caller sees neither the job nor its events.

        On a cancellation the play is killed first, and the companion has some seconds to end.
        """

    async def end_async_tasks(self, chosen: Callable[[Any], bool]) -> None:
        """Kill what is still running of the finished jobs whose labels are `chosen`."""

    async def fault(self) -> str | None:
        """Say why no job at all could run now, or None if jobs can."""

    async def close(self) -> None:
        """End every process of the engine, promptly."""


def moment_of(event: Event) -> float:
    """Return when the event was made, in seconds since 1970."""
    try:
        created = datetime.fromisoformat(str(event.get("created")))
    except ValueError:
        return inf
    return created.replace(tzinfo=created.tzinfo or UTC).timestamp()
