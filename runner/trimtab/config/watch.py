"""One entry of `watches.yaml`, with its paths found and the flags and environment applied."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.engine.interface import Content
from trimtab.model.objects import GVK, finalizers, is_deleting, labels


@dataclass(frozen=True)
class Finalizer:
    name: str
    content: Content
    vars: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Watch:
    gvk: GVK
    content: Content
    vars: Mapping[str, Any]
    finalizer: Finalizer | None
    selector: Selector
    blacklist: frozenset[GVK]
    reconcile_period: float
    run_timeout: float
    workers: int | None
    """This watch's own limit. With None it shares the runner's."""
    verbosity: int
    max_runner_artifacts: int
    manage_status: bool
    standard_conditions: bool
    snake_case_parameters: bool
    mark_unsafe: bool
    watch_dependent_resources: bool
    watch_cluster_scoped_resources: bool
    watch_annotations_changes: bool
    watch_read_resources: bool
    trigger_on_own_writes: bool
    skip_unchanged: bool

    def selects(self, obj: Mapping[str, Any]) -> bool:
        return self.selector.matches(labels(obj))

    def holds(self, obj: Mapping[str, Any]) -> bool:
        return self.finalizer is not None and self.finalizer.name in finalizers(obj)

    def has_work_for(self, obj: Mapping[str, Any]) -> bool:
        return self.holds(obj) if is_deleting(obj) else self.selects(obj)
