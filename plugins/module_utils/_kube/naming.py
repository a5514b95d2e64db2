# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the kind, name and namespace that a user gave into an object's address."""

from __future__ import annotations

from difflib import get_close_matches

from .._rules.errors import InputError, UnknownKindError
from .._rules.objects import Ref, fits_a_path
from .client import Client
from .discovery import Resource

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


def find_resource(client: Client, api_version: str | None, kind: str) -> Resource:
    if api_version:
        return client.resource(api_version, kind)
    for group in _BUILT_IN_GROUPS:
        if resource := client.find(group, kind):
            return resource
    close = get_close_matches(kind, client.kinds_seen(), 1, cutoff=0.65)
    hint = f"did you mean {close[0]}? Otherwise" if close else "check it, or"
    raise UnknownKindError(f"kind: {kind} is not a built-in kind; {hint} give api_version")


def place(client: Client, resource: Resource, name: str, namespace: str | None) -> Ref:
    scope = (namespace or client.default_namespace) if resource.namespaced else ""
    for option, value in (("name", name), ("namespace", scope)):
        if not fits_a_path(value):
            raise InputError(f"{option}: {value!r} is not a valid name")
    return Ref(resource.api_version, resource.kind, name, scope)
