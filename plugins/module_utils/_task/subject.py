# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Work out which object a task means. In an operator's run it is the resource being reconciled."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from .._kube.client import Client
from .._kube.naming import find_resource, place
from .._rules.errors import Error, InputError
from .._rules.objects import Object, Ref
from .task import Task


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
    ref = place(task.client, resource, name, params["namespace"] or reconciled.get("namespace"))
    if own_version and ref.identity == Ref.of({**reconciled, "metadata": reconciled}).identity:
        return Subject(ref, reconciled.get("uid"), reconciled.get("generation"))
    return Subject(ref)
