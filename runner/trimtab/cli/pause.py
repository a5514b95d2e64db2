"""`trimtab pause`."""

from typing import Any

import click

from trimtab.cli import selection
from trimtab.cli.outcomes import Outcomes
from trimtab.model import steering
from trimtab.model.durations import format_duration
from trimtab.observe.relay.viewer.fleet import Fleet, Member, for_each
from trimtab.observe.relay.viewer.standing import is_held


@click.command()
@selection.fleet_options
@click.option("--reason", default="true", metavar="TEXT", help="The annotation's value.")
@click.option("--wait", is_flag=True, help="Wait until runs that are under way have ended.")
@selection.timeout_option
def pause(reason: str, wait: bool, timeout: float, **options: Any) -> None:
    """Start no more runs of these resources, not even to finalize them.

    A run that is under way goes on to its end. What happens meanwhile is acted on at `resume`.
    """
    chosen = selection.Selection(**options)
    outcomes = Outcomes(bool(chosen.output))
    if not steering.pauses(reason):
        raise click.UsageError(f"--reason: {reason!r} means that a resource is not paused.")

    async def work(fleet: Fleet) -> None:
        members = selection.watched_members(fleet)
        selection.warn_of_operators(fleet, members)
        already, waiting = {each for each in members if steering.is_paused(each.obj)}, []

        def done(member: Member) -> None:
            outcomes.good(member.key, "already paused" if member in already else "paused")

        async def mark(member: Member) -> None:
            wanted = {steering.PAUSED: reason}
            if member not in already and (error := await selection.annotate(fleet, member, wanted)):
                outcomes.bad(member.key, "error", error)
            elif wait:
                waiting.append(member)
            else:
                done(member)

        def is_settled(member: Member, held: bool) -> bool:
            if member.gone:
                outcomes.good(member.key, "deleted")
            elif not steering.is_paused(member.obj):
                outcomes.bad(member.key, "error", "someone has resumed it")
            elif held:
                done(member)
            else:
                return False
            return True

        await for_each(members, mark)
        async for seen in selection.looks(fleet, waiting, timeout, chosen.via or ""):
            waiting[:] = [
                each
                for each in waiting
                if not is_settled(each, is_held(each.obj, seen.rows.get(each, ())))
            ]
        for member in waiting:
            message = f"annotated, but no operator has confirmed in {format_duration(timeout)}"
            outcomes.bad(member.key, "timeout", f"{message} that its runs have ended")

    chosen.change(work)
    outcomes.end()
