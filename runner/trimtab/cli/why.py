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

_USUAL_RUNS = 5


@click.command()
@resource_options
@click.option("--runs", type=RUNS, help="How many recent runs. [default: 5]")
@click.option("--profile", is_flag=True, help="Show where the time went. [default: of one run]")
def why(runs: int | None, profile: bool, **options: Any) -> None:
    """Explain one resource's recent runs, and say when it runs next."""
    inspection, count = Inspection(**options), runs or _USUAL_RUNS

    async def work(target: Target) -> None:
        opener = Opener(target, count, output=False, follow=False, via=inspection.via or "")
        answers = await ask_all(opener)
        await answers.close()
        answers.account_for_gaps(warn)
        answer = _answer(answers, count)
        if profile and not runs:
            profiled = [run for run in answer["runs"] if run.get("profile")]
            answer["runs"] = (profiled or answer["runs"])[:1]
        if inspection.output:
            say(json.dumps(answer, indent=2))
        else:
            say("\n".join(wording.explanation(answer, datetime.now(UTC), profile=profile)))

    inspection.run(work)


def _answer(answers: Answers, runs: int) -> dict[str, Any]:
    holder = answers.holder
    outlook = holder.outlook if holder else {}
    return {
        "resource": describe_object(answers.key),
        "replica": holder and {"name": holder.replica.name, "group": holder.replica.group},
        "watched": any(stream.outlook["watched"] for stream in answers.streams),
        "paused": any(stream.outlook.get("paused") for stream in answers.streams),
        "next": holder and holder.outlook["next"],
        **{key: outlook[key] for key in ("skipped", "mustPlay") if key in outlook},
        "runs": latest_runs(answers.history, runs)[::-1],
        "unreachable": [miss.described for miss in answers.misses],
    }
