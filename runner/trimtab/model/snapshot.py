"""The little that is remembered of a watched object. A Secret's or ConfigMap's values are not."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import is_observed
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import without_bookkeeping
from trimtab.model import objects
from trimtab.model.objects import CONFIG_MAP, GVK, SECRET, Object
from trimtab.model.stage import Stage, addresses_of, stage_of


@dataclass(frozen=True, slots=True)
class Snapshot:
    uid: str
    generation: int
    packed: bytes
    """The object without bookkeeping, compressed: a tenth of its size as Python objects."""
    stage: Stage
    addresses: tuple[str, ...]

    @classmethod
    def of(cls, gvk: GVK, obj: Mapping[str, Any], before: Self | None = None) -> Self:
        content = without_bookkeeping(obj)
        for key in ("apiVersion", "kind"):  # lists leave these out of built-in kinds' items
            content.pop(key, None)
        for part in ("data", "binaryData") if gvk in (SECRET, CONFIG_MAP) else ():
            if content.get(part):
                content[part] = {key: _digest(value) for key, value in content[part].items()}
        if objects.is_too_deep(content):
            content = {"metadata": content["metadata"]}
        packed = zlib.compress(json.dumps(content, sort_keys=True).encode(), 1)
        typed = {**obj, "apiVersion": gvk.api_version, "kind": gvk.kind}
        # A Deployment's annotations count as a generation. Until that is seen, it is no less ready.
        if before and not is_observed(typed) and before.content().get("spec") == obj.get("spec"):
            stage = before.stage
        else:
            stage = stage_of(typed)
        return cls(objects.uid(obj), objects.generation(obj), packed, stage, addresses_of(obj))

    def content(self) -> Object:
        content: Object = json.loads(zlib.decompress(self.packed))
        return content


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:24]
