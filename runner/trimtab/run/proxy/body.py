"""The object in a write, in any format that the API takes, and how to add to its metadata."""

import json
import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import documents
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import (
    InputError,
    InputWarning,
)
from trimtab.model.objects import Object, is_too_deep
from trimtab.run.proxy import protobuf
from trimtab.run.proxy.messages import json_object


@dataclass(frozen=True)
class Body:
    content: Object
    """Of protobuf, only some of the metadata."""
    extended: Callable[[Object], bytes]
    """Returns the body with more metadata. Owners and annotations join those that are there."""

    @property
    def metadata(self) -> Object:
        metadata: Object = self.content["metadata"]
        return metadata


def read_body(data: bytes, content_type: str) -> Body | None:
    """Return None if it is no object. The API server will say what is wrong with it."""
    try:
        if "protobuf" in content_type:
            metadata = protobuf.read_metadata(data)
            return Body({"metadata": metadata}, partial(protobuf.extended, data))
        if content := json_object(data):
            if is_too_deep(content):  # it was cut short, and must not be sent that way
                return None
            body = Body(content, partial(_extended_json, content))
        elif "yaml" in content_type:
            body = Body(_yaml_content(data), partial(_extended_yaml, data))
        else:
            return None
        return body if _is_well_formed(body.content) else None
    except (InputError, ValueError, RecursionError, yaml.YAMLError):
        return None


def _yaml_content(data: bytes) -> Any:
    yaml.compose(data, yaml.SafeLoader)  # raises if it could not be extended
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        found = documents.parse(documents.decode(data, "the body"), "the body")
        return next((content for _, content in found), None)


def _is_well_formed(content: object) -> bool:
    if not isinstance(content, dict) or not isinstance(metadata := content.get("metadata"), dict):
        return False
    owners = metadata.get("ownerReferences") or []
    return (
        isinstance(owners, list)
        and all(isinstance(owner, dict) for owner in owners)
        and isinstance(metadata.get("annotations") or {}, dict)
    )


def _extended_json(content: Object, additions: Object) -> bytes:
    metadata = content["metadata"] | additions
    if "annotations" in additions:
        had = content["metadata"].get("annotations") or {}
        metadata["annotations"] = had | additions["annotations"]
    if "ownerReferences" in additions:
        had = content["metadata"].get("ownerReferences") or []
        metadata["ownerReferences"] = had + additions["ownerReferences"]
    return json.dumps(content | {"metadata": metadata}).encode()


def _extended_yaml(data: bytes, additions: Object) -> bytes:
    # A node tree keeps each scalar as it was typed, so that it means the same to the server.
    root = yaml.compose(data, yaml.SafeLoader)
    more = yaml.compose(json.dumps({"metadata": additions}), yaml.SafeLoader)
    assert root and more
    return str(yaml.serialize(_merge(root, more))).encode()


def _merge(into: yaml.Node, more: yaml.Node) -> yaml.Node:
    if isinstance(into, yaml.ScalarNode) or isinstance(more, yaml.ScalarNode):
        return more
    if isinstance(more, yaml.SequenceNode):
        into.value = [*into.value, *more.value]
        return into
    for key, value in more.value:
        had = next((pair for pair in into.value if pair[0].value == key.value), None)
        into.value = [pair for pair in into.value if pair is not had]
        # A copy, since an anchor may share the node with another part of the object.
        into.value.append((key, _merge(copy(had[1]), value) if had else value))
    return into
