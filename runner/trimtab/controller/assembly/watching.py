"""From a change in the cluster to a cause in the queue."""

from dataclasses import dataclass

from trimtab.controller.assembly.base import Base
from trimtab.controller.queue.schedule import Schedule
from trimtab.controller.queue.work_queue import WorkQueue
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.informer import Cluster
from trimtab.controller.watch.primaries import Primaries
from trimtab.controller.watch.triggers import Triggers
from trimtab.controller.watch.turns import Turns
from trimtab.system.limits import claim_descriptors, default_workers


@dataclass(frozen=True)
class Watching:
    triggers: Triggers
    deletions: Deletions
    primaries: Primaries
    dependents: Dependents


def new_queue(base: Base) -> WorkQueue:
    limits = {watch.gvk: watch.workers for watch in base.watches}
    return WorkQueue(Schedule(limits, default_workers()), base.settings.shards or 1)


def start_watching(base: Base, queue: WorkQueue) -> Watching:
    triggers, deletions = Triggers(queue.add), Deletions(base.client)
    cluster = Cluster(base.client, base.discovery, Turns(claim_descriptors()))
    scope = (cluster, base.watches, base.settings.namespaces, triggers)
    primaries = Primaries(*scope, on_gone=queue.forget, on_deleting=deletions.suspect)
    dependents = Dependents(*scope, primaries.created, base.supervisor.auxiliary)
    for informer in primaries.informers:
        base.supervisor.essential(f"watch of {informer}", informer.run)
    return Watching(triggers, deletions, primaries, dependents)
