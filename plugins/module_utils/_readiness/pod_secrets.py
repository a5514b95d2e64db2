# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A pod may print any Secret that it was given, and a task can mask only those that it has seen."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._kube.client import Client
from .._rules.errors import Error
from .._rules.objects import Object, Ref, dig

_REFERENCES = ("secret", "secretRef", "secretKeyRef", "nodePublishSecretRef")


def read_secrets_of(client: Client, pod: Object) -> None:
    """Read the Secrets in a pod's variables and volumes, as far as the account may."""
    for name in set(_names(pod.get("spec"))):
        with suppress(Error):
            client.get(Ref("v1", "Secret", name, Ref.of(pod).namespace))


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _REFERENCES and (name := dig(item, "name") or dig(item, "secretName")):
                yield name
            else:
                yield from _names(item)
