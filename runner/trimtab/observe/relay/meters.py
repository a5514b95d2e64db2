"""The relay's metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge

_PREFIX = "trimtab_relay"


class Meters:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"{_PREFIX}_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"{_PREFIX}_{name}", meaning, labels, registry=registry)

        self.clients = gauge("clients", "Open streams, to viewers and to peers")
        self.peers = gauge("peers", "Other replicas with a live heartbeat", "state")
        self.dials = counter("dials_total", "Calls to peers", "result")
        self.dropped = counter("dropped_events_total", "Events that slow clients lost")
        self.refusals = counter("refusals_total", "Questions that got no answer", "reason")
        for result in ("connected", "failed"):
            self.dials.labels(result)
