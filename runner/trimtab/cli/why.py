"""`trimtab why`."""

import json
from datetime import UTC, datetime
from typing import Any

import click

from trimtab.cli.inspection import RUNS, Inspection, resource_options, say, warn
from trimtab.observe.relay.viewer import wording
from trimtab.observe.relay.viewer.gather import Answers, ask_all
from trimtab.observe.relay.viewer.locate import Target
from trimtab.observe.relay.viewer.streams import Opener
from trimtab.observe.relay.viewer.timeline import latest_runs
from trimtab.run.records import describe_object


@click.command()
@resource_options
@click.option("--runs", type=RUNS, default=5, show_default=True, help="How many recent runs.")
def why(runs: int, **options: Any) -> None:
    """Explain one resource's recent runs, and say when it runs next."""
    inspection = Inspection(**options)

    async def work(target: Target) -> None:
        opener = Opener(target, runs, output=False, follow=False, via=inspection.via or "")
        answers = await ask_all(opener)
        await answers.close()
        answers.account_for_gaps(warn)
        answer = _answer(answers, runs)
        if inspection.output:
            say(json.dumps(answer, indent=2))
        else:
            say("\n".join(wording.explanation(answer, datetime.now(UTC))))

    inspection.run(work)


def _answer(answers: Answers, runs: int) -> dict[str, Any]:
    holder = answers.holder
    return {
        "resource": describe_object(answers.key),
        "replica": holder and {"name": holder.replica.name, "group": holder.replica.group},
        "watched": any(stream.outlook["watched"] for stream in answers.streams),
        "next": holder and holder.outlook["next"],
        "runs": latest_runs(answers.history, runs)[::-1],
        "unreachable": [
            {"name": miss.replica.name, "group": miss.replica.group, "errors": miss.causes}
            for miss in answers.misses
        ],
    }
