"""Keeps each receipt in a Lease of its own, in the operator's namespace.

A receipt is encrypted and authenticated with a key from a Secret. So whoever may read or write
Leases can neither test a guess at a password against its digests, nor make one up.
"""

import base64
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from trimtab.config.needs import RECEIPTS_KEY
from trimtab.controller.skipping.receipt import Receipt
from trimtab.controller.watch.stream import list_pages
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Fence
from trimtab.model import objects
from trimtab.model.answers import digest
from trimtab.model.objects import GVK, Key, Object

RECEIPT_PREFIX = "trimtab-receipt-"
_KIND, _RESOURCE, _RECEIPT = "trimtab/receipt-of", "trimtab/resource", "trimtab/receipt"
_KEY_BYTES, _NONCE_BYTES = 32, 12


class Store:
    def __init__(self, client: Client, namespace: str, operator: str) -> None:
        """`operator` tells this one's receipts from those of others in the namespace."""
        self._client, self._operator = client, operator
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._secret = f"/api/v1/namespaces/{namespace}/secrets/{RECEIPTS_KEY}"
        self._cipher: AESGCM | None = None
        self._owner: Object = {}

    async def unlock(self, fence: Fence) -> None:
        """Call it before anything is sealed or opened."""
        secret = await self._client.find(self._secret) or await self._make_key(fence)
        key = base64.b64decode((secret.get("data") or {}).get("key", ""))
        if len(key) != _KEY_BYTES:
            raise ApiError(422, f"the Secret {RECEIPTS_KEY} holds no key of ours. Delete it")
        self._cipher = AESGCM(key)
        self._owner = {"apiVersion": "v1", "kind": "Secret", "name": RECEIPTS_KEY}
        self._owner["uid"] = objects.uid(secret)

    def seal(self, key: Key, receipt: Receipt) -> str:
        assert self._cipher
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = self._cipher.encrypt(nonce, receipt.pack(), self._name(key).encode())
        return base64.b64encode(nonce + sealed).decode()

    def open(self, key: Key, text: str) -> Receipt | None:
        """Give None for what this operator did not seal for this resource."""
        assert self._cipher
        with suppress(InvalidTag, ValueError):
            sealed = base64.b64decode(text)
            nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            return Receipt.unpack(self._cipher.decrypt(nonce, rest, self._name(key).encode()))
        return None

    async def all_of(self, kinds: Iterable[GVK]) -> AsyncIterator[tuple[Key, str]]:
        by_label = {self._label(gvk): gvk for gvk in kinds}
        query = {"labelSelector": f"{_KIND} in ({','.join(by_label)})"}
        async for page in list_pages(self._client, self._leases, query):
            for lease in page["items"]:
                noted = objects.annotations(lease)
                namespace, _, name = noted.get(_RESOURCE, "").partition(" ")[2].rpartition("/")
                key = Key(by_label[objects.labels(lease)[_KIND]], namespace, name)
                if lease["metadata"]["name"] == self._name(key):
                    yield key, noted.get(_RECEIPT, "")

    async def put(self, key: Key, text: str, fence: Fence) -> None:
        metadata = {
            "name": self._name(key),
            "labels": {_KIND: self._label(key.gvk)},
            "annotations": {_RESOURCE: str(key), _RECEIPT: text},
            "ownerReferences": [self._owner],
        }
        try:
            await self._client.request("POST", self._leases, {"metadata": metadata}, fence=fence)
        except ApiError as error:
            if error.status != 409:
                raise
            await self.remove(key, fence)
            await self._client.request("POST", self._leases, {"metadata": metadata}, fence=fence)

    async def remove(self, key: Key, fence: Fence) -> None:
        try:
            await self._client.request("DELETE", f"{self._leases}/{self._name(key)}", fence=fence)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _make_key(self, fence: Fence) -> Object:
        """By an apply, since only that can be allowed for one name alone."""
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": RECEIPTS_KEY},
            "immutable": True,  # so that of two replicas that race, the second is refused
            "data": {"key": base64.b64encode(secrets.token_bytes(_KEY_BYTES)).decode()},
        }
        apply = "application/apply-patch+yaml"
        try:
            return await self._client.request(
                "PATCH", self._secret, secret, content_type=apply, fence=fence
            )
        except ApiError as error:
            if error.status not in (409, 422):
                raise
            return await self._client.get(self._secret)

    def _label(self, gvk: GVK) -> str:
        return digest([self._operator, gvk])[:16]

    def _name(self, key: Key) -> str:
        return RECEIPT_PREFIX + digest([self._operator, key])
