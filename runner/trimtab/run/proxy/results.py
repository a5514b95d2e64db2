"""What a task's result says about the objects that the task was to keep in place. Pure.

Its requests do not say: an apply that finds nothing to change looks like any read.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig

REQUESTS_OF = {"update": 2, "replace": 2, "apply": 3}
"""By kubernetes.core's method, how many requests it makes for an object that exists."""


class Handled(NamedTuple):
    kind: str
    metadata: Mapping[str, Any]
    applied: bool
    """The task holds the object's whole definition."""
    incidental_looks: int = 0
    """How often it was shown this version of the object, without asking for its status."""


def handled_in(event: Mapping[str, Any]) -> Iterator[Handled]:
    result = _result_of(event)
    if _is_k8s(event):
        for each in dig(result, "result", "results", default=[result]):
            if (method := dig(each, "method")) in REQUESTS_OF and dig(each, "result", "metadata"):
                looks = 0 if "duration" in each or each.get("changed") else REQUESTS_OF[method]
                obj = each["result"]
                yield Handled(str(obj.get("kind")), obj["metadata"], method == "apply", looks)
    elif isinstance(listed := dig(result, "objects"), list):  # as our own modules report
        for each in listed:
            if dig(each, "action") == "unchanged":
                yield Handled(str(each.get("kind")), each, applied=True)


def hides_what_it_handled(event: Mapping[str, Any]) -> bool:
    return _is_k8s(event) and "censored" in _result_of(event)


def _result_of(event: Mapping[str, Any]) -> Any:
    succeeded = event.get("event") in ("runner_on_ok", "runner_item_on_ok")
    return dig(event, "event_data", "res", default={}) if succeeded else {}


def _is_k8s(event: Mapping[str, Any]) -> bool:
    return str(dig(event, "event_data", "task_action")).rpartition(".")[2] == "k8s"
