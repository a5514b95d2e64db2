# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lets playbooks compare two Kubernetes objects as the modules and the runner do."""

from __future__ import annotations

DOCUMENTATION = r"""
name: diff
short_description: The JSON Patch between two versions of a Kubernetes object
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Compares two objects, leaving out C(status), C(managedFields), C(resourceVersion) and the rest
    of the server's bookkeeping. The values of a Secret and a Route's key are masked.
positional: after
options:
  _input:
    description: The earlier object, or null if there was none.
    type: dict
    required: true
  after:
    description: The later object, or null if there is none.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Show what changed
  ansible.builtin.debug:
    msg: "{{ before | trimtab.k8s.diff(after) }}" # [{op: replace, path: /spec/replicas, value: 3}]
  vars:
    before: {metadata: {resourceVersion: "7"}, spec: {replicas: 2}}
    after: {metadata: {resourceVersion: "9"}, spec: {replicas: 3}}
"""

RETURN = r"""
_value:
  description: The operations of the patch. The list is empty if nothing of substance changed.
  type: list
  elements: dict
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._rules.diff import Patch, diff
from ..module_utils._rules.secrets import Secrets, mask_fields


def _holds_objects(value: Mapping[str, Any]) -> bool:
    if "kind" not in value:
        return "changed" in value
    return str(value["kind"]).endswith("List") and "items" in value


def masked_diff(before: Any, after: Any) -> Patch:
    for side in (before, after):
        # Truth is tested first, so that an undefined variable is reported as such.
        if side and not isinstance(side, Mapping):
            given = "a list" if isinstance(side, list) else "text or numbers"
            raise AnsibleFilterError(f"diff compares dictionaries, not {given}")
        # The Secrets inside these would not be masked.
        if side and _holds_objects(side):
            raise AnsibleFilterError(
                "diff compares single objects, not a task's result or a List; "
                "pick one, such as resources[0]"
            )
    secrets = Secrets()
    secrets.notice(before)
    secrets.notice(after)
    return secrets.mask_patch(diff(*mask_fields(before, after)))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"diff": masked_diff}
