"""What `get`, `pause`, `resume` and `reconcile` share: kubectl's ways to name many resources."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

import click

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.cli.inspection import CLUSTER_OPTIONS, Connection, warn
from trimtab.cli.options import together
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError, KubeError
from trimtab.observe.relay.viewer.fleet import Fleet, Member, Scope
from trimtab.observe.relay.viewer.replies import Replies, ask_replicas

_FIELD_MANAGER = "trimtab-cli"
_SHORTEST_REST = 0.2
_BETWEEN_QUESTIONS = 3


fleet_options = together(
    click.argument("words", nargs=-1, metavar="[KIND | KIND/NAME...]"),
    click.option("-l", "--selector", metavar="LABELS", help="Those with these labels."),
    click.option("--all", "everything", is_flag=True, help="All in the namespace."),
    click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
    *CLUSTER_OPTIONS,
)


def _patience(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("it must be above 0")
    return seconds


timeout_option = click.option(
    "--timeout",
    type=_patience,
    default="5m",
    metavar="DURATION",
    show_default=True,
    help="How long to wait.",
)


@dataclass(frozen=True)
class Selection(Connection):
    words: tuple[str, ...]
    selector: str | None
    everything: bool
    all_namespaces: bool

    def show(self, work: Callable[[Fleet], Awaitable[None]]) -> None:
        kind, named = self._parse()

        async def gathered(client: Client) -> None:
            namespace = "" if self.all_namespaces else self.namespace_for(client)
            scope = Scope(
                named, kind, self.selector or "", namespace, self.operator_namespace or ""
            )
            await (fleet := Fleet(client, scope)).gather()
            await work(fleet)

        self.connect(gathered)

    def change(self, work: Callable[[Fleet], Awaitable[None]]) -> None:
        """The choice must be spelt out, and must not be empty."""
        if not (self._parse()[1] or self.selector or self.everything):
            raise click.UsageError("Name resources as KIND/NAME, or choose them with -l or --all.")

        async def checked(fleet: Fleet) -> None:
            if not fleet.members:
                raise TrimtabError(nothing_in(fleet))
            await work(fleet)

        self.show(checked)

    def _parse(self) -> tuple[str, list[tuple[str, str]]]:
        switches = {"--all": self.everything, "-A": self.all_namespaces}
        return parse_choice(self.words, self.selector, switches)


def parse_choice(
    words: Sequence[str], selector: str | None, switches: Mapping[str, bool]
) -> tuple[str, list[tuple[str, str]]]:
    """Return a kind, or named resources. `switches` are the command's flags that choose many."""
    kind, named = _kinds_and_names(words)
    if named and (selector is not None or any(switches.values())):
        *some, last = "-l", *switches
        raise click.UsageError(f"Names do not go with {', '.join(some)} or {last}.")
    if selector is not None:
        if not selector.strip():  # such as a shell variable that is not set
            how = "say --all" if "--all" in switches else "leave it out"
            raise click.UsageError(f"-l is empty. To choose all resources, {how}.")
        try:
            Selector.parse(selector)
        except ValueError as error:
            raise click.UsageError(f"-l: {error}.") from None
    return kind, named


def _kinds_and_names(words: Sequence[str]) -> tuple[str, list[tuple[str, str]]]:
    """Return the one kind that stands alone, or the resources that are named."""
    if any("/" in word for word in words):
        pairs = [word.split("/") for word in words]
    else:
        pairs = [[words[0], name] for name in words[1:]]
    if not all(words) or not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise click.UsageError("Name resources as KIND/NAME... or as KIND NAME...")
    return (words[0] if words and not pairs else ""), [(kind, name) for kind, name in pairs]


def nothing_in(fleet: Fleet) -> str:
    namespace = fleet.scope.namespace
    return "No resources found" + (f' in the namespace "{namespace}".' if namespace else ".")


def watched_members(fleet: Fleet) -> list[Member]:
    """A choice by label or by kind passes over what the kind's operator leaves out."""
    members = [each for each in fleet.members if fleet.scope.named or not fleet.is_left_out(each)]
    if not members:
        raise TrimtabError(f"No running operator watches any of the {len(fleet.members)} found.")
    if passed := len(fleet.members) - len(members):
        warn(f"Passing over {passed} that no running operator watches.")
    return members


def warn_of_operators(fleet: Fleet, members: Sequence[Member]) -> None:
    if alone := [each for each in members if not fleet.is_watched(each)]:
        more = f" and {len(alone) - 1} more" if alone[1:] else ""
        warn(f"Found no running operator for {alone[0].key}{more}. {fleet.hint}")
    kinds = {member.key.gvk for member in members}
    for each in fleet.replicas:
        if not each.steerable and kinds & set(each.kinds):
            warn(f"Replica {each.name} is of an older release, which ignores pauses and requests.")


async def annotate(fleet: Fleet, member: Member, annotations: Mapping[str, str | None]) -> str:
    """Return what went wrong, if anything. No other annotation is touched."""
    patch = {"metadata": {"uid": member.uid, "annotations": annotations}}
    query = {"fieldManager": _FIELD_MANAGER}
    try:
        member.update(await fleet.client.request("PATCH", member.path, patch, query=query))
    except KubeError as error:
        return str(error)
    return ""


async def looks(
    fleet: Fleet, waiting: list[Member], timeout: float, via: str
) -> AsyncIterator[Replies]:
    """Read `waiting` again and again, until the caller has emptied it or the time is up.

    Now and then the replicas are asked too, for the resources on which they can write nothing.
    """
    deadline, asked = time.monotonic() + timeout, time.monotonic()
    while waiting and (began := time.monotonic()) < deadline:
        replies = Replies()
        try:
            async with asyncio.timeout(deadline - began):
                await fleet.refresh(waiting)
            yield replies
            if waiting and began > asked + _BETWEEN_QUESTIONS:
                async with asyncio.timeout(deadline - time.monotonic()):
                    replies = await ask_replicas(fleet, waiting, via)
                    # A run may have ended meanwhile, and its resource says more than its replica.
                    await fleet.refresh(waiting)
                asked = time.monotonic()
                yield replies
        except (KubeError, TimeoutError) as error:  # anything but a refusal may pass
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
        now = time.monotonic()
        await asyncio.sleep(min(max(now - began, _SHORTEST_REST), deadline - now) * bool(waiting))
