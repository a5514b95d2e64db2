#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Apply a set of manifests in phases, and prune what has left the set."""

from __future__ import annotations

DOCUMENTATION = r"""
module: resources
short_description: Apply a set of Kubernetes manifests
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Applies manifests on the server side, in phases. Namespaces come first, then CRDs until they
    are established, RBAC and configuration, workloads, webhooks, and custom resources.
  - Every manifest is rehearsed by a dry run before the first write, and an object that would not
    change gets no write.
  - With O(state=absent), deletes the objects in the reverse order. One that would take other data
    with it stays unless O(allow_deleting) allows that, and is returned in RV(kept).
options:
  definition:
    description: Manifests given inline, as a dictionary, as YAML text, or as a list of either.
    type: raw
  namespace:
    description:
      - The namespace of objects that name none, and of the record of O(apply_set).
      - Defaults to that of the kubeconfig's context, as for kubectl.
    type: str
  apply_set:
    description:
      - A name for this set of manifests. Objects that were applied under it before, and are no
        longer among the manifests, are deleted.
      - The set is recorded in a ConfigMap of this name, by the ApplySet convention.
    type: str
  wait:
    description:
      - Wait until the objects are ready, as M(trimtab.k8s.rollout) does, before pruning; and until
        deleted objects are gone.
      - Defaults to V(true) with O(wait_for), and else to V(false).
    type: bool
extends_documentation_fragment:
  - trimtab.k8s.sources
  - trimtab.k8s.applying
  - trimtab.k8s.waiting
  - trimtab.k8s.waiting.conditions
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
"""

EXAMPLES = r"""
- name: Apply inline manifests, in any order
  trimtab.k8s.resources:
    namespace: shop
    definition:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
        data:
          mode: fast
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: shop

- name: Apply a folder, wait for it, and delete what has left it
  trimtab.k8s.resources:
    src: "{{ playbook_dir }}/manifests"
    namespace: shop
    apply_set: storefront
    wait: true

- name: Delete everything in that set
  trimtab.k8s.resources:
    namespace: shop
    apply_set: storefront
    state: absent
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
      description:
        - The change as a JSON Patch, without server defaults or the values of Secrets.
        - Empty for an object that was created.
      type: list
      elements: dict
  sample:
    - api_version: v1
      kind: ConfigMap
      name: settings
      namespace: shop
      action: updated
      patch: [{op: replace, path: /data/mode, value: fast}]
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
  description: The objects that were not deleted, each with its C(reason).
  returned: success
  type: list
  elements: dict
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..module_utils._apply.installation import Installation, applying_options, run_alone
from ..module_utils._manifests.sources import load, source_options
from ..module_utils._operator.helm_release import refuse_helms_own
from ..module_utils._readiness.expectations import wait_for_option
from ..module_utils._readiness.waiter import waiting_options
from ..module_utils._rules.errors import InputError, refuse
from ..module_utils._rules.objects import NAMESPACE, Manifest, Ref
from ..module_utils._task.module import run_module
from ..module_utils._task.task import Task


def converge(task: Task) -> dict[str, Any]:
    params = task.params
    if params["wait"] is None:
        params["wait"] = bool(params["wait_for"])
    release = load(task, filter_payloads_only=True)
    if release.rendering:
        refuse_helms_own(task, release.rendering)
    manifests = release.manifests
    name, is_removal = params["apply_set"], params["state"] == "absent"
    if name and not manifests and not is_removal:
        raise InputError(f"No manifests were given. To delete the set {name}, use state: absent")
    namespace = params["namespace"] or task.client.default_namespace
    return run_alone(task, namespace, name, partial(remove if is_removal else apply, manifests))


def apply(manifests: Sequence[Manifest], installation: Installation) -> dict[str, Any]:
    steps = installation.plan(manifests)
    refs = [step.ref for step in steps]
    installation.waiter.check_wait_for(refs)
    installation.applier.write(installation.begin(steps, refs))
    installation.wait(refs)
    installation.delete(installation.prunable(refs))
    return installation.finish(refs)


def remove(manifests: Sequence[Manifest], installation: Installation) -> dict[str, Any]:
    live = installation.existing(manifests)
    named = {Ref.of(obj) for obj in live}
    going = installation.applier.deletable([*live, *installation.strays(named)], named=named)
    kept, members = installation.applier.kept, set(map(Ref.of, installation.members))
    # The task contradicts itself: it asks for a Namespace to go, and for a member in it to stay.
    refuse(
        [
            f"Cannot delete {each}. Leave it out of the manifests, or see allow_deleting"
            for each in kept.values()
            if each.ref in named and each.ref.group_kind == NAMESPACE
            if any(ref in kept and ref in members and ref not in named for ref in each.holds)
        ]
    )
    installation.delete(going, named)
    return installation.finish(())


def main() -> None:
    options = {
        "definition": {"type": "raw"},
        "namespace": {"type": "str"},
        "apply_set": {"type": "str"},
        "wait": {"type": "bool"},
        **source_options(),
        **applying_options(),
        **waiting_options(),
        **wait_for_option(),
    }
    run_module(
        converge,
        options,
        required_one_of=[("src", "chart", "definition", "apply_set")],
    )


if __name__ == "__main__":
    main()
