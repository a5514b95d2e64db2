#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wait until objects are ready, and say why when they will not be."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout
short_description: Wait for Kubernetes objects, and explain a rollout that fails
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Watches objects until all are ready. A Job must have completed, a Service must have a ready pod
    behind it, and a custom resource's conditions and phase must say that it works.
  - An object that cannot be judged passes, but is listed in RV(unverified) and is not RV(ready).
  - Stops early when a rollout is doomed, and names the pod, the cause and a remedy.
options:
  kind:
    description: The kind of the objects that O(name) or O(selector) picks.
    type: str
    default: Deployment
  api_version:
    description: The API version of O(kind). Kinds that Kubernetes itself defines need none.
    type: str
  name:
    description: The object to wait for.
    type: str
  selector:
    description: A label selector, such as V(app=shop). At least one object must match it.
    type: str
  namespace:
    description: The namespace of the objects that name none. Defaults to that of the context.
    type: str
  objects:
    description:
      - Objects of any kinds, each with C(kind), C(name), and if needed C(api_version) and
        C(namespace).
      - The C(objects) that another module of this collection returned can be given as they are.
    type: list
    elements: dict
extends_documentation_fragment:
  - trimtab.k8s.waiting
  - trimtab.k8s.waiting.conditions
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
attributes:
  check_mode:
    support: full
    details: Does not wait, since earlier tasks have changed nothing. RV(ready) says how things are.
  diff_mode:
    support: N/A
    details: Changes nothing.
"""

EXAMPLES = r"""
- name: Wait for a Deployment
  trimtab.k8s.rollout:
    name: storefront
    namespace: shop

- name: Wait for several objects, and be patient with a slow start
  trimtab.k8s.rollout:
    namespace: shop
    objects:
      - kind: Deployment
        name: storefront
      - kind: Service
        name: storefront
    timeout: 900
    grace: 120

- name: Wait by a condition of your own
  trimtab.k8s.rollout:
    api_version: example.com/v1
    kind: Database
    name: orders
    namespace: shop
    wait_for:
      - kind: Database
        condition: Migrated
"""

RETURN = r"""
ready:
  description: Whether all the objects are ready. It is false if one is unverified.
  returned: unless the input was refused
  type: bool
unverified:
  description:
    - The objects that passed because they cannot be judged, each with its C(api_version), C(kind),
      C(name) and C(namespace), a one-word C(reason) and a C(message).
  returned: unless the input was refused
  type: list
  elements: dict
diagnoses:
  description: Why each object is not ready, with its C(kind), C(name) and C(namespace).
  returned: unless the input was refused
  type: list
  elements: dict
  contains:
    cause:
      description:
        - One of V(bad_container), V(bad_image), V(bind_failure), V(crash_loop), V(failed),
          V(missing_account), V(missing_configmap), V(missing_secret), V(not_found), V(not_ready),
          V(out_of_memory), V(pod_security), V(pods_refused), V(quota), V(rbac), V(timeout) and
          V(unschedulable).
      type: str
    reason:
      description: Kubernetes' own word for the state, such as V(CrashLoopBackOff).
      type: str
    message:
      description: What is wrong, in a sentence.
      type: str
    pod:
      description: The pod that shows the trouble, or null.
      type: str
    container:
      description: The container that shows the trouble, or null.
      type: str
    exit_code:
      description: How the container last exited, or null.
      type: int
    port:
      description: The port that could not be bound, or null.
      type: int
    log:
      description: The container's last log lines.
      type: list
      elements: str
    events:
      description: The latest warning Events.
      type: list
      elements: str
    remedy:
      description: What to do about it.
      type: str
"""

from typing import Any

from ..module_utils._kube.naming import find_resource, place
from ..module_utils._readiness.expectations import wait_for_option
from ..module_utils._readiness.waiter import Waiter, waiting_options
from ..module_utils._rules.errors import InputError, RolloutError, UnknownKindError
from ..module_utils._rules.objects import Ref
from ..module_utils._task.module import run_module
from ..module_utils._task.task import Task


class NoMatchError(InputError):
    """A selector picks no object."""


def named_objects(task: Task) -> list[Ref]:
    params, client = task.params, task.client
    if params["selector"] is not None:
        resource = find_resource(client, params["api_version"], params["kind"])
        namespace = place(client, resource, "", params["namespace"]).namespace
        found = client.list(
            resource.api_version, resource.kind, namespace, labels=params["selector"]
        )
        if not found:
            raise NoMatchError(f"selector: no {resource.kind} matches {params['selector']}")
        return [Ref.of(obj) for obj in found]
    refs = []
    for number, entry in enumerate([params] if params["objects"] is None else params["objects"], 1):
        if not entry.get("kind") or not entry.get("name"):
            where = "" if entry is params else f"objects, item {number}: "
            raise InputError(f"{where}kind and name are both needed")
        if entry.get("action") != "deleted":
            api_version = entry.get("api_version") or entry.get("apiVersion")
            resource = find_resource(client, api_version, str(entry["kind"]))
            namespace = entry.get("namespace") or params["namespace"]
            refs.append(place(client, resource, str(entry["name"]), namespace))
    return refs


def wait(task: Task) -> dict[str, Any]:
    waiter = Waiter(task)
    try:
        refs = named_objects(task)
        waiter.check_wait_for(refs)
        waiter.until_serving(refs)
    except RolloutError as error:
        error.details["ready"] = False
        if task.check_mode:
            return error.details
        raise
    except (NoMatchError, UnknownKindError) as error:
        if task.check_mode:  # An earlier task may have been about to create it.
            return {"ready": False, "diagnoses": [], "msg": str(error)}
        raise
    return {"ready": not waiter.unverified, "diagnoses": []}


def main() -> None:
    options = {
        "kind": {"type": "str", "default": "Deployment"},
        "api_version": {"type": "str"},
        "name": {"type": "str"},
        "selector": {"type": "str"},
        "namespace": {"type": "str"},
        "objects": {"type": "list", "elements": "dict"},
        **waiting_options(),
        **wait_for_option(),
    }
    choices = [("name", "selector", "objects")]
    run_module(wait, options, required_one_of=choices, mutually_exclusive=choices)


if __name__ == "__main__":
    main()
