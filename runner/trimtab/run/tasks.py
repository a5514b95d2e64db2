"""Says in the footprint which task used each right, and which reached outside the API. Pure.

Events take a longer way than requests. So a request waits here for the start of the next task,
whose time tells which of the two made it.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.engine.interface import Event
from trimtab.model.footprint import MOST_ENTRIES, Footprint, Right
from trimtab.run.masking import Masker

_KNOWN_COLLECTIONS = {
    "",
    "ansible.builtin",
    "ansible.legacy",
    "community.kubernetes",
    "community.okd",
    "kubernetes.core",
    "operator_sdk.util",
    "redhat.openshift",
    "trimtab.k8s",
}
_WITHIN_THE_PLAY = {
    *("assert", "debug", "fail", "meta", "set_fact", "set_stats", "validate_argument_spec"),
    *("import_role", "import_tasks", "include_role", "include_tasks", "include_vars"),
    *("add_host", "group_by", "metric", "osdk_metric", "requeue_after"),
}
_OF_THE_API = {
    *("k8s", "k8s_cluster_info", "k8s_drain", "k8s_info", "k8s_json_patch", "k8s_log"),
    *("k8s_rollback", "k8s_scale", "k8s_service", "k8s_status", "k8s_taint"),
    *("event", "info", "operator", "resources", "rollout", "router", "status"),
}
_WITH_SOURCES, _SOURCES = ("operator", "resources"), ("src", "chart")
_INTO_THE_CLUSTER = ("attach", "exec", "portforward", "proxy")
_RESULTS = ("runner_on_ok", "runner_on_failed", "runner_item_on_ok", "runner_item_on_failed")
_LONGEST_NAME = 200


@dataclass
class _Task:
    name: str = ""
    means: str = ""
    """By what it reached outside, if it did."""
    needs_api: bool = False
    made_requests: bool = False


class Tasks:
    def __init__(self, footprint: Footprint, mask: Masker) -> None:
        self._footprint, self._mask = footprint, mask
        self._task = _Task()
        self._requests: deque[tuple[float, Right]] = deque()

    def requested(self, right: Right, now: float) -> None:
        """`now` is in seconds since 1970, like the time of an event."""
        self._requests.append((now, right))
        if len(self._requests) > MOST_ENTRIES:
            self._charge(self._requests.popleft()[1])

    def observe(self, event: Event) -> None:
        data = event.get("event_data") or {}
        if event.get("event") == "playbook_on_task_start":
            self._end_task(_moment(event))
            self._task = _Task(self._mask(str(data.get("task", "")))[:_LONGEST_NAME])
        elif event.get("event") in _RESULTS:
            self._note_result(data)

    def close(self) -> None:
        """Mask once more: a task may be named after a value that only later went into a Secret."""
        self._end_task(inf)
        footprint, mask = self._footprint, self._mask
        footprint.rights = {right: mask.within(names) for right, names in footprint.rights.items()}
        footprint.outside = {mask(name): means for name, means in footprint.outside.items()}

    def _note_result(self, data: Mapping[str, Any]) -> None:
        action = str(data.get("task_action", ""))
        collection, _, module = action.rpartition(".")
        arguments = dig(data, "res", "invocation", "module_args", default={})
        if collection not in _KNOWN_COLLECTIONS or module not in _WITHIN_THE_PLAY | _OF_THE_API:
            self._task.means = action
        elif module in _OF_THE_API:
            self._task.needs_api = True
            downloads = any("://" in str(dig(arguments, source)) for source in _SOURCES)
            if downloads or (module in _WITH_SOURCES and "censored" in data.get("res", ())):
                self._task.means = action

    def _end_task(self, moment: float) -> None:
        while self._requests and self._requests[0][0] < moment:
            self._charge(self._requests.popleft()[1])
        task = self._task
        if task.means or (task.needs_api and not task.made_requests):
            self._footprint.note_outside(task.name, task.means or "not through the proxy")

    def _charge(self, right: Right) -> None:
        self._task.made_requests = True
        self._footprint.note_right(right, self._task.name)
        if right.resource.partition("/")[2] in _INTO_THE_CLUSTER:
            self._task.means = right.resource


def _moment(event: Event) -> float:
    try:
        created = datetime.fromisoformat(str(event.get("created")))
    except ValueError:
        return inf
    return created.replace(tzinfo=created.tzinfo or UTC).timestamp()
