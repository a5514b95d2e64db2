"""`trimtab reconcile`.

A verdict counts only if its run began with the resourceVersion that the request made, or a later
one. So no clock matters, and callers whose requests overwrite each other share one run.
"""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import timestamp
from trimtab.cli import selection
from trimtab.cli.outcomes import Outcomes
from trimtab.model import objects, steering
from trimtab.model.durations import format_duration
from trimtab.observe.relay.viewer.fleet import Fleet, Member, for_each
from trimtab.observe.relay.viewer.standing import is_held
from trimtab.observe.relay.wire import Message


@click.command()
@selection.fleet_options
@selection.timeout_option
def reconcile(timeout: float, **options: Any) -> None:
    """Have resources run now, and wait. Exit 0 only if every run succeeds."""
    chosen = selection.Selection(**options)
    outcomes = Outcomes(bool(chosen.output))

    async def work(fleet: Fleet) -> None:
        members, requests = selection.watched_members(fleet), _Requests(fleet, outcomes)
        selection.warn_of_operators(
            fleet, [each for each in members if not fleet.is_left_out(each)]
        )
        made = await for_each(members, requests.make)
        waiting = [member for member, is_made in zip(members, made, strict=True) if is_made]
        async for seen in selection.looks(fleet, waiting, timeout, chosen.via or ""):
            waiting[:] = [e for e in waiting if await requests.is_open(e, seen.rows.get(e, ()))]
        for member in waiting:
            message = f"no verdict in {format_duration(timeout)}. The request stands"
            outcomes.bad(member.key, "timeout", f"{message}, and `trimtab why` may tell more")

    chosen.change(work)
    outcomes.end()


class _Requests:
    def __init__(self, fleet: Fleet, outcomes: Outcomes) -> None:
        self._fleet, self._outcomes = fleet, outcomes
        self._made: dict[Member, tuple[str, str]] = {}
        """The request, and the resourceVersion that it made."""

    async def make(self, member: Member) -> bool:
        request = f"{timestamp(datetime.now(UTC))}-{secrets.token_hex(4)}"
        if steering.is_paused(member.obj):
            self._outcomes.bad(member.key, "paused", "it is paused. Run `trimtab resume` first")
        elif self._fleet.is_left_out(member):
            message = "its operator's namespaces or selector leave it out"
            self._outcomes.bad(member.key, "unwatched", message)
        elif error := await selection.annotate(self._fleet, member, {steering.REQUEST: request}):
            self._outcomes.bad(member.key, "error", error)
        else:
            self._made[member] = request, objects.resource_version(member.obj)
            return True
        return False

    async def is_open(self, member: Member, rows: Sequence[Message]) -> bool:
        """Tell the outcome if there is one. Otherwise say that there is more to wait for."""
        request, version = self._made[member]
        for answer in (steering.answer_of(member.obj), *(_as_answer(row) for row in rows)):
            if answer and (answer.request == request or objects.reaches(answer.version, version)):
                self._tell(member, answer)
                return False
        if member.gone:
            self._outcomes.bad(member.key, "deleted", "it is gone, and has left no verdict")
        elif is_held(member.obj, rows):
            message = "it was paused before its run began. The request stands"
            self._outcomes.bad(member.key, "paused", message)
        elif steering.is_paused(member.obj) or steering.is_requested(member.obj):
            return True
        else:  # a replace of the resource, or a GitOps tool, has taken the request back
            return await self.make(member)
        return False

    def _tell(self, member: Member, answer: steering.Answer) -> None:
        facts = {"run": answer.run, "took": answer.took}
        if answer.verdict in ("succeeded", "requeued"):
            again = ", and asked to be run again" * (answer.verdict == "requeued")
            text = f"succeeded in {answer.took}{again}"
            self._outcomes.good(member.key, answer.verdict, text, **facts)
        else:
            message = f"failed after {answer.took}: {answer.message}"
            self._outcomes.bad(member.key, "failed", message, **facts)


def _as_answer(row: Message) -> steering.Answer | None:
    """A runner that may write nothing on the resource can still tell of its last run."""
    if not (last := row["last"]) or not last["id"]:
        return None
    took = format_duration(last["seconds"])
    return steering.Answer("", "", last["version"], last["id"], last["state"], took, last["task"])
