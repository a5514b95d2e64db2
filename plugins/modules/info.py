#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read objects, so that an operator's role needs no other collection."""

from __future__ import annotations

DOCUMENTATION = r"""
module: info
short_description: Read Kubernetes objects
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Reads one object by name, which needs the right to C(get) it, or the objects of a kind, which
    needs the right to C(list) them.
  - A Secret is returned with its values, so set C(no_log) on a task that reads one.
options:
  api_version:
    description: The API version. The common kinds of Kubernetes itself need none.
    type: str
  kind:
    description: The kind. One that the cluster does not serve is an error.
    type: str
    required: true
  name:
    description: The name of one object. It cannot be combined with selectors.
    type: str
  namespace:
    description:
      - The namespace to read in. With O(name), it defaults to that of the kubeconfig's context.
      - Without either, objects are listed in all namespaces.
    type: str
  label_selectors:
    description: Requirements on labels that must all hold, such as V(app=web) or V(tier!=db).
    type: list
    elements: str
  field_selectors:
    description: Requirements on fields that must all hold, such as V(status.phase=Running).
    type: list
    elements: str
attributes:
  diff_mode:
    support: N/A
extends_documentation_fragment:
  - trimtab.k8s.connection
  - trimtab.k8s.attributes
"""

EXAMPLES = r"""
- name: Read a ConfigMap that may not exist
  trimtab.k8s.info:
    kind: ConfigMap
    name: settings
    namespace: shop
  register: settings

- name: Use it
  ansible.builtin.debug:
    msg: "{{ settings.resources[0].data.mode | default('slow') }}"

- name: List the running pods of an application
  trimtab.k8s.info:
    kind: Pod
    namespace: shop
    label_selectors: [app=storefront]
    field_selectors: [status.phase=Running]
"""

RETURN = r"""
resources:
  description: The objects, without C(managedFields). The list is empty if there are none.
  returned: success
  type: list
  elements: dict
"""

from collections.abc import Sequence
from typing import Any

from ..module_utils._kube.naming import find_resource, place
from ..module_utils._rules.errors import refuse
from ..module_utils._rules.objects import Object
from ..module_utils._task.module import run_module
from ..module_utils._task.task import Task

_SELECTORS = ("label_selectors", "field_selectors")


def matches(task: Task) -> Sequence[Object]:
    params, client = task.params, task.client
    resource = find_resource(client, params["api_version"], params["kind"])
    if params["name"]:
        found = client.get(place(client, resource, params["name"], params["namespace"]))
        return [found] if found else []
    namespace = params["namespace"] and place(client, resource, "", params["namespace"]).namespace
    labels, fields = (",".join(params[option] or ()) or None for option in _SELECTORS)
    return client.list(
        resource.api_version, resource.kind, namespace or "", labels=labels, fields=fields
    )


def read(task: Task) -> dict[str, Any]:
    # A variable that turns out empty must not widen the search to everything.
    refuse(
        [
            f"{option}: empty; give a value, or leave the option out"
            for option in ("name", "namespace", *_SELECTORS)
            if task.params[option] in ("", [""])
        ]
    )
    objects = matches(task)
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
    return {"resources": objects}


def main() -> None:
    options = {
        "api_version": {"type": "str"},
        "kind": {"type": "str", "required": True},
        "name": {"type": "str"},
        "namespace": {"type": "str"},
        **{option: {"type": "list", "elements": "str"} for option in _SELECTORS},
    }
    run_module(read, options, mutually_exclusive=[("name", option) for option in _SELECTORS])


if __name__ == "__main__":
    main()
