"""Who is there: each replica describes itself in a Lease, which peers and viewers list."""

import hashlib
import ipaddress
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Literal
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, Field, field_validator

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.kube.client import Client, raise_for_refusal
from trimtab.kube.decoding import decode
from trimtab.kube.route import Call
from trimtab.model.objects import GVK, Key, Object
from trimtab.model.shards import shard_of

LABEL = "trimtab/relay"
ANNOTATION = "trimtab/replica"
_API_VERSION = re.compile(r"(\w[\w.-]*/)?\w[\w-]*")
_selector = lru_cache(maxsize=256)(Selector.parse)


class Replica(BaseModel, frozen=True):
    """Other releases read this. Add fields with defaults; any other change needs a new version."""

    version: Literal[1] = 1
    name: str
    operator: str
    """The same for the replicas of one operator, which alone relay for each other."""
    group: str
    address: str
    pod: tuple[str, str] | None = None
    """Its namespace and name."""
    port: int
    certificate: str
    passcode: str = ""
    """Changes with each heartbeat. Callers repeat it, to show that they may read this Lease."""
    kinds: tuple[GVK, ...]
    namespaces: tuple[str, ...] = ("",)
    shard_count: int = Field(default=1, ge=1)
    shards: tuple[int, ...] = ()
    selectors: tuple[str, ...] = ()
    """Of each of the kinds."""
    steerable: bool = False
    """It heeds pauses and requests for a run, and answers surveys."""

    @field_validator("certificate")
    @classmethod
    def _is_pem(cls, text: str) -> str:
        ssl.PEM_cert_to_DER_cert(text)
        return text

    @field_validator("kinds")
    @classmethod
    def _fit_in_paths(cls, kinds: tuple[GVK, ...]) -> tuple[GVK, ...]:
        if not all(_API_VERSION.fullmatch(gvk.api_version) for gvk in kinds):
            raise ValueError("not an API version")
        return kinds

    @field_validator("selectors")
    @classmethod
    def _are_selectors(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        for text in texts:
            _selector(text)
        return texts

    @property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.certificate)).digest()

    @property
    def is_enclosed(self) -> bool:
        """It listens on a pod's loopback, where only a port-forward leads."""
        with suppress(ValueError):
            host = urlsplit(f"//{self.address}").hostname or ""
            return self.pod is not None and ipaddress.ip_address(host).is_loopback
        return False

    def watches(self, key: Key) -> bool:
        in_scope = not key.namespace or {"", key.namespace} & set(self.namespaces)
        return key.gvk in self.kinds and bool(in_scope)

    def selects(self, gvk: GVK, labels: Mapping[str, str]) -> bool:
        texts = dict(zip(self.kinds, self.selectors, strict=False))
        return _selector(texts.get(gvk, "")).matches(labels)

    def holds(self, key: Key) -> bool:
        return self.watches(key) and shard_of(key, self.shard_count) in self.shards


@dataclass
class Roster:
    live: list[tuple[Replica, Object]] = field(default_factory=list)
    """Each with its Lease's metadata."""
    expired: list[Object] = field(default_factory=list)


def leases_path(namespace: str, name: str = "") -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/apis/coordination.k8s.io/v1{scope}/leases" + (f"/{name}" if name else "")


async def read(client: Client, namespace: str) -> Roster:
    """List one namespace's replicas, or with the empty name the whole cluster's."""
    target = f"{leases_path(namespace)}?{urlencode({'labelSelector': LABEL})}"
    call = Call("GET", target, headers={"Accept": "application/json"})
    async with client.exchange(call) as response:
        await raise_for_refusal(response)
        leases = decode(await response.read()).get("items") or []
        date = response.headers.get("Date")
    return sort_out(leases, parsedate_to_datetime(date) if date else datetime.now(UTC))


def sort_out(leases: list[Object], now: datetime) -> Roster:
    """`now` is by the API server's clock. A Lease that cannot be understood is passed over."""
    roster = Roster()
    for lease in leases:
        with suppress(KeyError, ValueError, TypeError):
            metadata = lease["metadata"]
            if (now - _renewed(lease)).total_seconds() > lease["spec"]["leaseDurationSeconds"]:
                roster.expired.append(metadata)
            else:
                replica = Replica.model_validate_json(metadata["annotations"][ANNOTATION])
                roster.live.append((replica, metadata))
    return roster


def _renewed(lease: Object) -> datetime:
    # The API server stamps these itself, so a replica's wrong clock does not matter.
    writes = lease["metadata"].get("managedFields") or ()
    stamps = [each["time"] for each in writes if "time" in each]
    return datetime.fromisoformat(max(stamps) if stamps else lease["spec"]["renewTime"])
