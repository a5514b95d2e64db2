"""`trimtab get`."""

import json
from datetime import UTC, datetime
from typing import Any

import click

from trimtab.cli.inspection import say, warn
from trimtab.cli.selection import Selection, fleet_options, nothing_in
from trimtab.errors import TrimtabError
from trimtab.observe.relay.viewer.fleet import Fleet
from trimtab.observe.relay.viewer.replies import ask_replicas
from trimtab.observe.relay.viewer.standing import standing, table


@click.command()
@fleet_options
def get(**options: Any) -> None:
    """List resources with their verdicts. With no KIND, those of every running operator."""
    selection = Selection(**options)

    async def work(fleet: Fleet) -> None:
        replies = await ask_replicas(fleet, fleet.members, selection.via or "")
        rows = replies.rows
        items = [
            standing(each.key, each.obj, rows.get(each, ()), left_out=fleet.is_left_out(each))
            for each in fleet.members
        ]
        if selection.output:
            unreachable = [miss.described for miss in replies.misses]
            say(json.dumps({"items": items, "unreachable": unreachable}, indent=2))
        elif items:
            say("\n".join(table(items, datetime.now(UTC), namespaces=selection.all_namespaces)))
        else:
            click.echo(nothing_in(fleet), err=True)
        for miss in replies.misses:
            warn(f"No answer from {miss}")
        if unheard := sum(not each["replica"] and each["verdict"] != "unwatched" for each in items):
            hint = "" if fleet.replicas else f" Found no running operator. {fleet.hint}"
            raise TrimtabError(f"No replica has answered for {unheard} of {len(items)}.{hint}")

    selection.show(work)
