"""Masks what a run writes for anyone to read: Events, and the messages in a status."""

import json
from typing import Any

from trimtab.model.objects import is_too_deep
from trimtab.run.masking import Masker
from trimtab.run.proxy.messages import json_object
from trimtab.run.proxy.target import Target

_EVENT_GROUPS = ("", "events.k8s.io")
_EVENT_TEXTS = ("message", "note", "reason")
_OUR_STATUS_MODULE = "trimtab-status"
# The API server and other programs act on these parts of a condition.
_NOT_PROSE = ("type", "status", "reason", "lastTransitionTime")


def masked_body(body: bytes, target: Target, manager: str, mask: Masker) -> bytes:
    """Others keep data in a status, which a role may read back. Of theirs only messages count."""
    is_event = target.plural == "events" and target.group in _EVENT_GROUPS
    if not (is_event or target.subresource == "status") or not (sent := json_object(body)):
        return body
    if is_too_deep(sent):  # it was cut short, and must not be sent that way
        return body
    if is_event:
        texts = {key: mask.within(sent[key]) for key in _EVENT_TEXTS if key in sent}
    elif not isinstance(status := sent.get("status"), dict):
        return body
    elif manager == _OUR_STATUS_MODULE:
        texts = {"status": {key: _masked_field(key, item, mask) for key, item in status.items()}}
    else:
        texts = {"status": _with_masked_messages(status, mask)}
    return body if sent | texts == sent else json.dumps(sent | texts).encode()


def _masked_field(key: str, value: Any, mask: Masker) -> Any:
    if key == "trimtab":  # the runner's own record
        return value
    return mask.within(value, _NOT_PROSE) if key == "conditions" else mask.in_data(value, key)


def _with_masked_messages(value: Any, mask: Masker) -> Any:
    if isinstance(value, list):
        return [_with_masked_messages(item, mask) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: mask.within(item) if key == "message" else _with_masked_messages(item, mask)
        for key, item in value.items()
    }
