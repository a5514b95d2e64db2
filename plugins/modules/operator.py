#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install, upgrade or remove an operator."""

from __future__ import annotations

DOCUMENTATION = r"""
module: operator
short_description: Install, upgrade or remove a Kubernetes operator
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Applies an operator's manifests as M(trimtab.k8s.resources) does, waits for them, and then
    deletes what the earlier version had and this one lacks.
  - Runs a Helm chart's hooks, takes over a Helm release, and rolls a failed upgrade back.
  - Refuses a CRD that drops a version in which objects are stored.
  - Removal deletes custom resources first, and waits for their finalizers while the operator still
    runs. Users' custom resources, CRDs, namespaces and volume claims stay unless you ask.
options:
  name:
    description:
      - Identifies the installation from one version to the next. It is recorded in the ConfigMap
        C(trimtab-operator-<name>).
    type: str
    required: true
  namespace:
    description:
      - The operator's own namespace, which holds the record and the objects that name none.
      - Defaults to the namespace of the operator's Deployment.
    type: str
  wait:
    description: Wait until each stage is ready, and until deleted objects are gone.
    type: bool
    default: true
  delete_custom_resources:
    description:
      - On removal, delete every instance of the operator's CRDs, in all namespaces.
      - On an upgrade, let a CRD that O(allow_deleting) gives up take its instances with it.
    type: bool
    default: false
  version:
    description:
      - The version to record, for a source that is no chart. It selects nothing.
      - Defaults to what the source states, or else to the workloads' label
        C(app.kubernetes.io/version) or their image's tag.
    type: str
  rollback:
    description:
      - Whether to bring back the last version that was ready, if an upgrade fails after its first
        write. The task fails either way, and the rollback has a O(timeout) of its own.
    type: bool
    default: true
  run_hooks:
    description: Whether to run a chart's install, upgrade, rollback and delete hooks.
    type: bool
    default: true
extends_documentation_fragment:
  - trimtab.k8s.sources
  - trimtab.k8s.applying
  - trimtab.k8s.waiting
  - trimtab.k8s.waiting.conditions
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
"""

EXAMPLES = r"""
- name: Install or upgrade an operator-sdk project
  trimtab.k8s.operator:
    name: widgets
    src: "{{ playbook_dir }}/widget-operator"
    images:
      controller: registry.example.com/widget-operator:1.4.0

- name: Install a chart, or take over the Helm release of the same name
  trimtab.k8s.operator:
    name: widgets
    namespace: widget-system
    chart:
      repo: https://charts.example.com
      name: widget-operator
      version: 1.4.0
    values:
      replicaCount: 2

- name: Remove the operator, and keep its users' resources
  trimtab.k8s.operator:
    name: widgets
    namespace: widget-system
    state: absent

- name: Remove every trace of it
  trimtab.k8s.operator:
    name: widgets
    namespace: widget-system
    state: absent
    delete_custom_resources: true
    allow_deleting: [CustomResourceDefinition, Namespace]
"""

RETURN = r"""
objects:
  description: What happened to each object, in order. After a failure, those reached so far.
  returned: unless the input was refused
  type: list
  elements: dict
  contains:
    action:
      description: One of V(created), V(updated), V(replaced), V(unchanged) and V(deleted).
      type: str
    patch:
      description: The change as a JSON Patch, without server defaults or the values of Secrets.
      type: list
      elements: dict
  sample:
    - api_version: v1
      kind: ConfigMap
      name: settings
      namespace: shop
      action: updated
      patch: [{op: replace, path: /data/mode, value: fast}]
version:
  description: The version that is installed now. Empty if nothing tells it.
  returned: after an install, an upgrade or a rollback
  type: str
previous_version:
  description: The version that was installed before this task, or null.
  returned: when O(state=present), unless the input was refused
  type: str
rolled_back:
  description: Whether the upgrade was undone and the last good version is ready again.
  returned: when an install or an upgrade failed after its first write
  type: bool
hooks:
  description: The hooks that were run, or in check mode would be, each with its C(event).
  returned: when any were due
  type: list
  elements: dict
left_out:
  description: A payload's manifests that are not for this cluster, with C(file) and C(reason).
  returned: when there are any
  type: list
  elements: dict
conflicts:
  description: The objects that other managers hold fields of, each with C(field) and C(manager).
  returned: when fields conflict
  type: list
  elements: dict
unverified:
  description: What passed the wait unjudged, as M(trimtab.k8s.rollout) returns it.
  returned: unless the input was refused
  type: list
  elements: dict
diagnoses:
  description: Why objects are not ready, as M(trimtab.k8s.rollout) returns it.
  returned: when waiting fails
  type: list
  elements: dict
kept:
  description: What was not deleted because it may hold users' data, each with a C(reason).
  returned: success
  type: list
  elements: dict
"""

from ..module_utils._apply.installation import applying_options
from ..module_utils._manifests.sources import source_options
from ..module_utils._operator.lifecycle import manage
from ..module_utils._readiness.expectations import wait_for_option
from ..module_utils._readiness.waiter import waiting_options
from ..module_utils._task.module import run_module


def main() -> None:
    options = {
        "name": {"type": "str", "required": True},
        "namespace": {"type": "str"},
        "wait": {"type": "bool", "default": True},
        "delete_custom_resources": {"type": "bool", "default": False},
        "version": {"type": "str"},
        "rollback": {"type": "bool", "default": True},
        "run_hooks": {"type": "bool", "default": True},
        **source_options(),
        **applying_options(),
        **waiting_options(),
        **wait_for_option(),
    }
    run_module(
        manage,
        options,
        required_if=[("state", "present", ["src", "chart"], True)],
        required_one_of=[("src", "chart", "namespace")],
    )


if __name__ == "__main__":
    main()
