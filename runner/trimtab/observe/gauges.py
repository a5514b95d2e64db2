"""Metrics that are read off the runner's state at the moment of a scrape."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from trimtab.controller.leadership.shard_lock import ShardLock
from trimtab.controller.queue.schedule import Priority, Schedule
from trimtab.controller.watch.primaries import Primaries
from trimtab.kube.client import Client
from trimtab.model.objects import GVK

Rows = Iterable[tuple[Sequence[str], float]]


@dataclass(eq=False)
class Gauges(Collector):
    controllers: Mapping[GVK, str]
    schedule: Schedule
    primaries: Primaries
    client: Client
    locks: Sequence[ShardLock]

    def collect(self) -> Iterator[Metric]:
        yield from self._queue()
        yield _family(
            "resource_created_at_seconds",
            "When each resource was created",
            "name namespace group version kind",
            (
                ((key.name, key.namespace, *key.gvk), datetime.fromisoformat(created).timestamp())
                for key, created in self.primaries.created.items()
                if created
            ),
        )
        paused = Counter(key.gvk for key in self.primaries.paused)
        yield _family(
            "trimtab_paused_resources",
            "Resources that are paused",
            "controller",
            (([controller], paused[gvk]) for gvk, controller in self.controllers.items()),
        )
        yield _family(
            "rest_client_requests_total",
            "Requests to the API server",
            "code method host",
            self.client.responses.items(),
        )
        yield _family(
            "leader_election_master_status",
            "1 while this replica holds the lease",
            "name",
            (([lock.lease.name], lock.is_working) for lock in self.locks),
        )
        yield _family(
            "trimtab_watch_up",
            "1 while the resources of a watch are being followed",
            "controller watch_namespace",
            (
                ((self.controllers[each.gvk], each.namespace), each.is_up)
                for each in self.primaries.informers
            ),
        )

    def _queue(self) -> Iterator[Metric]:
        schedule, names, now = self.schedule, self.controllers.items(), time.monotonic()
        ages = {
            gvk: [now - each.started for each in schedule.running.values() if each.key.gvk == gvk]
            for gvk in self.controllers
        }
        for name, meaning, values in (
            ("max_concurrent_reconciles", "Most at once", {g: schedule.limit(g) for g in ages}),
            ("active_workers", "Reconciles under way", {g: len(ages[g]) for g in ages}),
        ):
            rows: Rows = [([controller], values[gvk]) for gvk, controller in names]
            yield _family(f"controller_runtime_{name}", meaning, "controller", rows)
        per_queue: dict[str, tuple[str, Mapping[GVK, float]]] = {
            "adds_total": ("Resources put in line", schedule.adds),
            "retries_total": ("Retries planned", schedule.retries),
            "unfinished_work_seconds": ("Age of all runs", {g: sum(ages[g]) for g in ages}),
            "longest_running_processor_seconds": (
                "Age of the oldest run",
                {gvk: max(ages[gvk], default=0) for gvk in ages},
            ),
        }
        for name, (meaning, amounts) in per_queue.items():
            rows = [([controller] * 2, amounts[gvk]) for gvk, controller in names]
            yield _family(f"workqueue_{name}", meaning, "name controller", rows)
        rows = [
            ([controller, controller, priority.name.lower()], schedule.depth(gvk, priority))
            for gvk, controller in names
            for priority in Priority
        ]
        yield _family("workqueue_depth", "Resources in line", "name controller priority", rows)


def _family(name: str, meaning: str, labels: str, rows: Rows) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(name, meaning, labels=labels.split())
    for values, value in rows:
        family.add_metric(values, float(value))
    return family
