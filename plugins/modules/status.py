#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write a resource's status."""

from __future__ import annotations

DOCUMENTATION = r"""
module: status
short_description: Set fields and conditions in a resource's status
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Writes the status of the resource being reconciled, or of the one that you name.
  - Conditions that the runner or others wrote are always kept. If somebody writes at the same
    moment, the change is made again on top of theirs.
options:
  status:
    description:
      - Fields to set. Dictionaries are merged, lists are replaced, and null removes a field.
      - A list under the key C(conditions) is treated as O(conditions).
    type: dict
    default: {}
  conditions:
    description:
      - Conditions to set, matched by type. Each needs C(type) and C(status), which is V(True),
        V(False) or V(Unknown), and may have C(reason), which defaults to the type, and C(message).
      - Each gets C(observedGeneration), and a C(lastTransitionTime) that moves only when its
        status does.
    type: list
    elements: dict
    default: []
  remove_conditions:
    description: Types of conditions to remove.
    type: list
    elements: str
    default: []
  replace:
    description: Remove the fields that O(status) does not mention, apart from the conditions.
    type: bool
    default: false
extends_documentation_fragment:
  - trimtab.k8s.subject
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
"""

EXAMPLES = r"""
- name: Report on the resource being reconciled
  trimtab.k8s.status:
    status:
      url: https://shop.example.com
    conditions:
      - type: Ready
        status: true
        reason: Serving
"""

RETURN = r"""
status:
  description: The whole status, as the API server stored it.
  returned: success
  type: dict
objects:
  description: The resource, with C(action) and the change as a JSON Patch in C(patch).
  returned: success
  type: list
  elements: dict
"""

import re
from datetime import UTC, datetime
from typing import Any

from ..module_utils._kube.conflicts import retrying_conflicts
from ..module_utils._rules.diff import operations
from ..module_utils._rules.errors import InputError
from ..module_utils._rules.objects import Object
from ..module_utils._rules.status import merge_patch, next_status
from ..module_utils._rules.times import timestamp
from ..module_utils._task.changes import Action, Change
from ..module_utils._task.module import run_module
from ..module_utils._task.subject import (
    Subject,
    subject_of,
    subject_options,
)
from ..module_utils._task.task import Task


def write_once(task: Task, subject: Subject) -> tuple[Object, Object]:
    """Return the status before and after. The server's answer counts: a CRD may prune fields."""
    obj, params = subject.read(task.client), task.params
    before = obj.get("status") or {}
    wanted = next_status(
        before,
        params["status"],
        params["conditions"],
        remove_conditions=params["remove_conditions"],
        replace=params["replace"],
        generation=subject.generation or obj["metadata"].get("generation"),
        now=timestamp(datetime.now(UTC)),
    )
    if patch := merge_patch(before, wanted):
        obj = task.client.patch(
            subject.ref,
            {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}, "status": patch},
            subresource="status",
            fieldManager="trimtab-status",
            dryRun="All" if task.check_mode else None,
        )
    return before, obj.get("status") or {}


def write(task: Task) -> dict[str, Any]:
    subject, client = subject_of(task), task.client
    ref = subject.ref
    if "status" not in client.resource(ref.api_version, ref.kind).subresources:
        raise InputError(f"{ref.kind} has no status subresource; enable it in the CRD")
    before, after = retrying_conflicts(lambda: write_once(task, subject))
    # A pruned field of the user's deserves the server's warning. One that we added does not.
    for warning in list(client.warnings):
        if re.search(r"conditions\[\d+\]\.(observedGen|lastTransition|reason|message)", warning):
            del client.warnings[warning]
    patch = list(operations(before, after, "/status"))
    action: Action = "updated" if patch else "unchanged"
    task.changes.append(Change(ref, action, patch, {"status": before}, {"status": after}))
    return {"status": after}


def main() -> None:
    options = {
        "status": {"type": "dict", "default": {}},
        "conditions": {"type": "list", "elements": "dict", "default": []},
        "remove_conditions": {"type": "list", "elements": "str", "default": []},
        "replace": {"type": "bool", "default": False},
        **subject_options(),
    }
    run_module(write, options)


if __name__ == "__main__":
    main()
