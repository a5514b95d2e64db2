"""A whole plan, and its exit code. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from trimtab.model.objects import Key
from trimtab.model.plan import Forecast, Gap
from trimtab.run.messages import Report

CLEAN, CHANGES, INCOMPLETE = 0, 1, 2


@dataclass(frozen=True)
class Planned:
    key: Key
    forecast: Forecast
    finalizing: bool = False

    @property
    def code(self) -> int:
        return INCOMPLETE if self.forecast.gaps else CHANGES if self.forecast.changes else CLEAN


def exit_code(plans: Sequence[Planned]) -> int:
    return max((each.code for each in plans), default=CLEAN)


def forecast_of(report: Report) -> Forecast:
    """Add to the run's own forecast whatever else makes it less than the whole truth."""
    forecast = report.forecast or Forecast()
    notes = forecast.notes
    if report.requeue_after is not None:
        notes += ("The role asks to be run again, and that run is not planned",)
    return replace(forecast, gaps=(*_gaps_in(report), *forecast.gaps), notes=notes)


def _gaps_in(report: Report) -> Iterator[Gap]:
    for task, means in report.footprint.refused.items():
        yield Gap(f"not run, since it reaches outside the API: {means}", task)
    if not report.verdict.succeeded:
        yield Gap(f"The play failed: {report.verdict.message}")
    elif not report.forecast or not report.footprint.complete:
        yield Gap("The run could not record all that it did")
