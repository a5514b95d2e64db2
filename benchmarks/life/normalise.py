"""Takes out of a life what is random, and no more.

A random value becomes a token that counts the values which its field has had. So a password that
is generated anew, or an object that is made again, still shows as a difference.
"""

import base64
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from benchmarks.life.story import Story

Fields = dict[str, Any]
"""Each leaf by `<object's key> <dotted path>`."""

_RANDOM = (
    "* metadata.uid",
    "Service/* spec.clusterIP",
    "Service/* spec.ports.*.nodePort",
    "PersistentVolumeClaim/* spec.volumeName",
)
_BOOKKEEPING = ("resourceVersion", "managedFields")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_SHORTEST_TO_SEARCH = 6


def normalised(moments: Iterable[Mapping[str, Any]], story: Story) -> list[Fields]:
    """Return the fields of each moment of one life."""
    history: dict[str, list[Any]] = defaultdict(list)
    tokens: dict[str, str] = {}
    results = []
    for objects in moments:
        fields = {
            f"{key} {path}": value
            for key in sorted(objects)
            for path, value in _leaves(_comparable(objects[key]))
        }
        for field, value in fields.items():
            if _matches(field, story.times):
                fields[field] = "<time>"
            elif _matches(field, (*_RANDOM, *story.random)) and value != "None":
                name = _replace(field, tokens).replace(" ", ":")
                if value not in history[name]:
                    history[name].append(value)
                fields[field] = token = f"<{name}#{history[name].index(value) + 1}>"
                if isinstance(value, str) and len(value) >= _SHORTEST_TO_SEARCH:
                    tokens.setdefault(value, token)
        results.append({_replace(k, tokens): _replace(v, tokens) for k, v in fields.items()})
    return results


def _matches(field: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(field, each) for each in patterns)


def _replace(value: Any, tokens: Mapping[str, str]) -> Any:
    if not isinstance(value, str):
        return value
    for text in sorted(tokens, key=len, reverse=True):
        value = value.replace(text, tokens[text])
    return _TIME.sub("<time>", value)


def _comparable(original: Mapping[str, Any]) -> dict[str, Any]:
    metadata = {k: v for k, v in original["metadata"].items() if k not in _BOOKKEEPING}
    each = {**original, "metadata": metadata}
    if "annotations" in metadata:
        metadata["annotations"] = {k: _parsed(k, v) for k, v in metadata["annotations"].items()}
    group = each["apiVersion"].rpartition("/")[0]
    if "." not in group or group.endswith(".k8s.io"):
        each.pop("status", None)  # Kubernetes writes it, from the spec that is compared
    elif conditions := each.get("status", {}).get("conditions"):
        by_type = {condition["type"]: condition for condition in conditions}
        if len(by_type) == len(conditions):
            each["status"] = {**each["status"], "conditions": by_type}
    return _decoded(each)


def _parsed(annotation: str, text: str) -> Any:
    is_object = annotation == "kubectl.kubernetes.io/last-applied-configuration"
    return _decoded(json.loads(text)) if is_object else text


def _decoded(each: dict[str, Any]) -> dict[str, Any]:
    """Open a Secret, so that a password is found inside a file of settings."""
    if each.get("kind") != "Secret" or not each.get("data"):
        return each
    data = dict(each["data"])
    if each.get("type") == "kubernetes.io/service-account-token":
        data.pop("ca.crt", None)  # each sandbox has its own, a restored one too
    for key, value in data.items():
        with contextlib.suppress(ValueError):
            data[key] = base64.b64decode(value).decode()
    return each | {"data": data}


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not (isinstance(value, dict | list) and value):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, f"{path}.{key}" if path else str(key))
