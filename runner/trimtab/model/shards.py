"""Which shard a resource is in. Replicas of different releases must agree on this."""

import hashlib
from functools import lru_cache

from trimtab.model.objects import Key


@lru_cache(maxsize=2**16)
def shard_of(key: Key, count: int) -> int:
    if count == 1:
        return 0
    identity = f"{key.gvk.group}/{key.gvk.kind}/{key.namespace}/{key.name}"
    return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:8]) % count
