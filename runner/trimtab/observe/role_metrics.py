"""Metrics that roles report, through `osdk_metric` or `trimtab.k8s.metric`."""

import math
import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Summary

from trimtab.observe.metrics import GO_BUCKETS
from trimtab.system.listeners import bearer_token

_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_MOST_METRICS = 10_000
_TYPES: dict[str, Any] = {
    "counter": Counter,
    "gauge": Gauge,
    "histogram": partial(Histogram, buckets=GO_BUCKETS),
    "summary": Summary,
}
# Of several operations in one report, the first that is set applies.
_OPERATIONS = {
    "counter": ("increment", "add"),
    "gauge": ("increment", "decrement", "add", "subtract", "set", "set_to_current_time"),
    "histogram": ("observe",),
    "summary": ("observe",),
}


class RoleMetrics:
    def __init__(self, registry: CollectorRegistry, live_tokens: Collection[str]) -> None:
        self._registry, self._live_tokens = registry, live_tokens
        self._metrics: dict[str, tuple[str, Any]] = {}

    def app(self, *, needs_token: bool) -> web.Application:
        """`osdk_metric` can send no credential, so its port asks only that some run is live."""

        async def post(request: web.Request) -> web.Response:
            if not self._live_tokens or (
                needs_token and bearer_token(request) not in self._live_tokens
            ):
                return web.Response(status=401, text="Only a live run can report a metric")
            try:
                self.record(await request.json())
            except ValueError as error:
                return web.Response(status=400, text=str(error))
            return web.Response()

        app = web.Application()
        app.router.add_post("/metrics", post)
        return app

    def record(self, report: object) -> None:
        if not isinstance(report, dict) or not _NAME.fullmatch(name := str(report.get("name", ""))):
            raise ValueError("A metric needs a name of letters, digits, _ and :")
        match [kind for kind in _TYPES if isinstance(report.get(kind), dict)]:
            case [kind]:
                operation, amount = _operation(kind, report[kind])
            case _:
                raise ValueError(f"{name} needs exactly one of {', '.join(_TYPES)}")
        metric = self._metric(name, kind, str(report.get("description") or ""))
        match operation:
            case "increment" | "add":
                metric.inc(amount)
            case "decrement" | "subtract":
                metric.dec(amount)
            case "set":
                metric.set(amount)
            case "set_to_current_time":
                metric.set_to_current_time()
            case "observe":
                metric.observe(amount)

    def _metric(self, name: str, kind: str, description: str) -> Any:
        if name not in self._metrics:
            if len(self._metrics) >= _MOST_METRICS:
                raise ValueError(f"Roles have made {_MOST_METRICS} metrics, which is the limit")
            # Dashboards need the exact name, and the library appends _total to a counter's.
            type_ = Gauge if kind == "counter" and not name.endswith("_total") else _TYPES[kind]
            self._metrics[name] = kind, type_(name, description, registry=self._registry)
        known_kind, metric = self._metrics[name]
        if known_kind != kind:
            raise ValueError(f"{name} is a {known_kind}, and cannot become a {kind}")
        return metric


def _operation(kind: str, fields: Mapping[str, Any]) -> tuple[str | None, float]:
    given = [name for name in _OPERATIONS[kind] if fields.get(name) not in (None, "")]
    given = [name for name in given if fields[name] is not False]
    # A zero is a value, but yields to any other operation, as it always has.
    if not (operation := next((name for name in given if fields[name]), next(iter(given), None))):
        return None, 0
    amount = fields[operation]
    if not isinstance(amount, int | float) or not math.isfinite(amount):
        raise ValueError(f"{operation} needs a number")
    if kind == "counter" and amount < 0:
        raise ValueError("A counter cannot go down")
    return operation, float(amount)
