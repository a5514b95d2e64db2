# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Work out which object a task means. In an operator's run it is the resource being reconciled."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ._kube.client import Client, Resource
from ._module import Task
from ._rules.errors import Error, InputError, UnknownKindError
from ._rules.objects import Object, Ref, fits_a_path

_BUILT_IN_GROUPS = (
    "apps",
    "",
    "batch",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "networking.k8s.io",
    "policy",
    "autoscaling",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
)


@dataclass(frozen=True)
class Subject:
    """An object, with the uid and generation that the run saw if it is the one being reconciled."""

    ref: Ref
    uid: str | None = None
    generation: int | None = None

    def read(self, client: Client) -> Object:
        obj = client.get(self.ref)
        if obj is None:
            raise Error(f"{self.ref} does not exist")
        if self.uid not in (None, obj["metadata"]["uid"]):
            raise Error(f"{self.ref} was deleted and created again since this run began")
        return obj


def subject_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.subject`."""
    return {name: {"type": "str"} for name in ("api_version", "kind", "name", "namespace")}


def subject_of(task: Task) -> Subject:
    params, reconciled = task.params, json.loads(os.environ.get("TRIMTAB_RESOURCE") or "{}")
    kind, name = (params[key] or reconciled.get(key) for key in ("kind", "name"))
    if not kind or not name:
        raise InputError("Outside an operator's run, kind and name are needed")
    own_version = reconciled["apiVersion"] if kind == reconciled.get("kind") else None
    resource = find_resource(task.client, params["api_version"] or own_version, kind)
    ref = place(resource, name, params["namespace"] or reconciled.get("namespace"))
    if own_version and ref.identity == Ref.of({**reconciled, "metadata": reconciled}).identity:
        return Subject(ref, reconciled.get("uid"), reconciled.get("generation"))
    return Subject(ref)


def find_resource(client: Client, api_version: str | None, kind: str) -> Resource:
    if api_version:
        return client.resource(api_version, kind)
    for group in _BUILT_IN_GROUPS:
        if resource := client.find(group, kind):
            return resource
    close = get_close_matches(kind, client.kinds_seen(), 1, cutoff=0.65)
    hint = f"did you mean {close[0]}? Otherwise" if close else "check it, or"
    raise UnknownKindError(f"kind: {kind} is not a built-in kind; {hint} give api_version")


def place(resource: Resource, name: str, namespace: str | None) -> Ref:
    if resource.namespaced and not namespace:
        raise InputError(f"namespace: needed for a {resource.kind}")
    scope = str(namespace) if resource.namespaced else ""
    for option, value in (("name", name), ("namespace", scope)):
        if not fits_a_path(value):
            raise InputError(f"{option}: {value!r} is not a valid name")
    return Ref(resource.api_version, resource.kind, name, scope)


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
