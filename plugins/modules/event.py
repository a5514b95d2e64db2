#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Record a Kubernetes Event."""

from __future__ import annotations

DOCUMENTATION = r"""
module: event
short_description: Record a Kubernetes Event about a resource
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Records an Event about the resource being reconciled, or about the one that you name, where
    C(kubectl describe) shows it. For a cluster-scoped resource that is the namespace C(default).
  - A repeat raises the count of the first Event, if the account may get and patch Events.
options:
  reason:
    description: What happened, as one word in CamelCase.
    type: str
    required: true
  msg:
    description: What happened, for people.
    type: str
    required: true
  type:
    description: Whether something is wrong.
    type: str
    choices: [Normal, Warning]
    default: Normal
  component:
    description: Who reports it.
    type: str
    default: trimtab
extends_documentation_fragment:
  - trimtab.k8s.subject
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
attributes:
  diff_mode:
    support: none
"""

EXAMPLES = r"""
- name: Tell the resource's owner that a backup was skipped
  trimtab.k8s.event:
    type: Warning
    reason: BackupSkipped
    msg: The bucket is not reachable
"""

RETURN = r"""
event:
  description: The Event, as the API server stored it.
  returned: success
  type: dict
"""

from datetime import UTC, datetime
from typing import Any

from ..module_utils._kube.conflicts import retrying_conflicts
from ..module_utils._rules import events
from ..module_utils._rules.diff import without_bookkeeping
from ..module_utils._rules.errors import ApiError
from ..module_utils._rules.objects import Object, Ref
from ..module_utils._rules.times import timestamp
from ..module_utils._task.module import run_module
from ..module_utils._task.subject import subject_of, subject_options
from ..module_utils._task.task import Task


def write_once(task: Task, event: Object) -> Object:
    client, ref, dry_run = task.client, Ref.of(event), "All" if task.check_mode else None
    try:
        if first := client.get(ref):
            repeat = events.repeat(first.get("count", 1), event["lastTimestamp"])
            repeat["metadata"] = {"resourceVersion": first["metadata"]["resourceVersion"]}
            return client.patch(ref, repeat, dryRun=dry_run)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        event = events.unnamed(event)
    return client.create(event, dryRun=dry_run)


def record(task: Task) -> dict[str, Any]:
    subject = subject_of(task)
    uid = subject.uid or subject.read(task.client)["metadata"]["uid"]
    event = events.new_event(
        subject.ref,
        uid,
        type_=task.params["type"],
        reason=task.params["reason"],
        message=task.params["msg"],
        by=task.params["component"],
        now=timestamp(datetime.now(UTC)),
    )
    stored = retrying_conflicts(lambda: write_once(task, event))
    return {"changed": True, "event": without_bookkeeping(stored)}


def main() -> None:
    options = {
        "reason": {"type": "str", "required": True},
        "msg": {"type": "str", "required": True},
        "type": {"type": "str", "choices": ["Normal", "Warning"], "default": "Normal"},
        "component": {"type": "str", "default": events.COMPONENT},
        **subject_options(),
    }
    run_module(record, options)


if __name__ == "__main__":
    main()
