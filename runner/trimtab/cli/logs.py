"""`trimtab logs`."""

import json
from contextlib import AsyncExitStack
from typing import Any

import click

from trimtab.cli.inspection import RUNS, Inspection, resource_options, say, warn
from trimtab.observe.relay.viewer import wording
from trimtab.observe.relay.viewer.gather import Follower, ask_all
from trimtab.observe.relay.viewer.locate import Target
from trimtab.observe.relay.viewer.streams import Opener
from trimtab.observe.relay.viewer.timeline import Timeline
from trimtab.observe.relay.wire import Message


@click.command()
@resource_options
@click.option("-f", "--follow", is_flag=True, help="Go on with new runs, until it is deleted.")
@click.option("--runs", type=RUNS, default=20, show_default=True, help="How many recent runs.")
def logs(follow: bool, runs: int, **options: Any) -> None:
    """Print the Ansible output of one resource's runs."""
    inspection = Inspection(**options)
    show = _show_json if inspection.output else _show_text

    async def work(target: Target) -> None:
        opener = Opener(target, runs, output=True, follow=follow, via=inspection.via or "")
        timeline, answers = Timeline(), await ask_all(opener)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(answers.close)
            for message in timeline.catch_up(answers.history, runs):
                show(message)
            answers.account_for_gaps(warn)
            if follow:
                await Follower(opener, timeline, show, warn).follow(answers)
                click.echo(f"{target.key} is gone, or no longer watched.", err=True)
            elif not answers.history:
                click.echo(f"No run of {target.key} is on record.", err=True)

    inspection.run(work)


def _show_json(message: Message) -> None:
    say(json.dumps(message))


def _show_text(message: Message) -> None:
    match message["type"]:
        case "started":
            say(wording.run_heading(message["run"]))
        case "output":
            say(wording.ansible_output(message["text"]))
        case "ended":
            say(wording.run_ending(message["run"]))
        case "omitted":
            warn(f"{message['events']} events are left out here: only a run's last MiB is kept.")
        case "lost":
            warn(f"{message['events']} events were lost, because they were not read in time.")
