"""`trimtab resume`."""

from typing import Any

import click

from trimtab.cli import selection
from trimtab.cli.outcomes import Outcomes
from trimtab.model import objects, steering
from trimtab.observe.relay.viewer.fleet import Fleet, Member, for_each


@click.command()
@selection.fleet_options
@click.option("--reason", metavar="TEXT", help="Only those that were paused with this reason.")
def resume(reason: str | None, **options: Any) -> None:
    """End a pause. A resource then runs once, if anything has called for that meanwhile."""
    chosen = selection.Selection(**options)
    outcomes = Outcomes(bool(chosen.output))

    async def work(fleet: Fleet) -> None:
        async def release(member: Member) -> None:
            given = objects.annotations(member.obj).get(steering.PAUSED)
            if not steering.is_paused(member.obj):
                outcomes.good(member.key, "not paused", "was not paused")
            elif reason not in (None, given):
                outcomes.good(member.key, "still paused", f"stays paused ({given})")
            elif error := await selection.annotate(fleet, member, {steering.PAUSED: None}):
                outcomes.bad(member.key, "error", error)
            else:
                outcomes.good(member.key, "resumed")

        await for_each(fleet.members, release)

    chosen.change(work)
    outcomes.end()
