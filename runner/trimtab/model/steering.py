"""The annotations by which people pause a resource or ask for a run, and the runner's answer.

Each says how things stand, not what happened. So it holds across restarts and handovers, and it
does not matter who set it, or whether a runner was there to see that.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model import objects
from trimtab.model.objects import Object

PAUSED = "trimtab/paused"
REQUEST = "trimtab/reconcile"
ANSWER = "trimtab/reconciled"
"""It stands in for `status.trimtab.reconciled`, where the runner cannot keep that."""
ANNOTATIONS = (PAUSED, REQUEST, ANSWER)

_NOT_PAUSED = ("", "false", "no", "off", "0")
_LONGEST_REQUEST = 100


@dataclass(frozen=True)
class Answer:
    """How the last run that was asked for ended. Other releases read this."""

    request: str
    uid: str
    version: str
    """The resourceVersion that the run began with."""
    run: str
    verdict: str
    """`succeeded`, `requeued` or `failed`."""
    took: str
    message: str

    @property
    def in_status(self) -> Object:
        return {"reconciled": asdict(self)}

    @property
    def in_annotations(self) -> dict[str, str]:
        return {ANSWER: json.dumps(asdict(self), ensure_ascii=False)}


def pauses(value: str) -> bool:
    """Whatever is not a clear no pauses: a typing slip must not let a run through."""
    return value.strip().lower() not in _NOT_PAUSED


def is_paused(obj: Mapping[str, Any]) -> bool:
    return pauses(objects.annotations(obj).get(PAUSED, ""))


def request_of(obj: Mapping[str, Any]) -> str:
    text = objects.annotations(obj).get(REQUEST, "")
    if len(text) > _LONGEST_REQUEST:  # the answer repeats it
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return text


def is_requested(obj: Mapping[str, Any]) -> bool:
    """Say whether a run has been asked for, and none has answered yet."""
    request, answer = request_of(obj), answer_of(obj)
    return bool(request) and not (answer and answer.request == request)


def answer_of(obj: Mapping[str, Any]) -> Answer | None:
    """Return the latest answer. One that came along with a copied manifest is none."""
    found = [dig(obj, "status", "trimtab", "reconciled")]
    with suppress(KeyError, ValueError, RecursionError):  # anyone may have edited it
        found.append(json.loads(objects.annotations(obj)[ANSWER]))
    latest = None
    for each in found:
        if isinstance(each, dict) and each.get("uid") == objects.uid(obj):
            answer = Answer(*(str(each.get(field.name, "")) for field in fields(Answer)))
            if not latest or objects.reaches(answer.version, latest.version):
                latest = answer
    return latest


def unsteered(obj: Mapping[str, Any]) -> Object:
    """Return the object as if nobody had ever paused it or asked for a run."""
    noted = objects.annotations(obj)
    if noted.keys().isdisjoint(ANNOTATIONS):
        return dict(obj)
    metadata = {key: value for key, value in obj["metadata"].items() if key != "annotations"}
    if others := {key: value for key, value in noted.items() if key not in ANNOTATIONS}:
        metadata["annotations"] = others
    return {**obj, "metadata": metadata}
