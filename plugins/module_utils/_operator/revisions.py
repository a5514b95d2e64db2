# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep whole releases in the cluster. They may hold Secrets, so they are kept in Secrets.

A release is compressed and cut into parts, since one Secret holds at most 1 MiB.
"""

from __future__ import annotations

import base64
import gzip
import json
import secrets
import zlib
from dataclasses import asdict, dataclass

from .._kube.client import Client
from .._manifests.release import Release, Rendering
from .._rules.errors import ApiError, Error
from .._rules.objects import Manifest, Object, Ref, dig

REVISION_TYPE = "trimtab/revision"

_PART_BYTES = 900_000


@dataclass(frozen=True)
class Revision:
    """Where a release is kept. One without parts is known only by its version."""

    id: str
    version: str
    parts: int = 0
    has_hooks: bool = False


def pack(release: Release) -> tuple[Revision, list[bytes]]:
    def plain(manifests: list[Manifest]) -> list[Object]:
        return [{"content": m.content, "origin": m.origin, "file": m.file} for m in manifests]

    content = {
        "manifests": plain(release.manifests),
        "hooks": plain(release.hooks),
        "rendering": release.rendering and asdict(release.rendering),
    }
    data = gzip.compress(json.dumps(content).encode(), compresslevel=6)
    parts = [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]
    return Revision(secrets.token_hex(4), release.version, len(parts), bool(release.hooks)), parts


class Store:
    """The revisions that lie beside one record. It needs no right to list or to update."""

    def __init__(self, client: Client, record: Ref) -> None:
        self._client, self._record = client, record

    def refusal(self) -> ApiError | None:
        """Return why this account could not write a revision, if it could not."""
        try:
            self._client.create(self._secret(Revision("trial", ""), 0, b""), dryRun="All")
        except ApiError as error:
            return error if error.status == 403 else None
        return None

    def write(self, revision: Revision, parts: list[bytes], record_uid: str) -> None:
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": self._record.name}
        for number, part in enumerate(parts):
            secret = self._secret(revision, number, part)
            secret["metadata"]["ownerReferences"] = [{**owner, "uid": record_uid}]
            self._client.create(secret)

    def read(self, revision: Revision) -> Release:
        found = [self._client.get(self._ref(revision, n)) for n in range(revision.parts)]
        try:
            data = b"".join(base64.b64decode(dig(s, "data", "part", default="")) for s in found)
            content = json.loads(gzip.decompress(data))
        except (ValueError, OSError, EOFError, zlib.error):
            raise Error(f"{self._ref(revision, 0)} or a later part is missing or damaged") from None
        return Release(
            manifests=[Manifest(**each) for each in content["manifests"]],
            version=revision.version,
            hooks=[Manifest(**each) for each in content["hooks"]],
            rendering=content["rendering"] and Rendering(**content["rendering"]),
        )

    def delete(self, revision: Revision) -> None:
        for number in range(revision.parts):
            self._client.delete(self._ref(revision, number))

    def _ref(self, revision: Revision, number: int) -> Ref:
        name = f"{self._record.name[:230].rstrip('.-')}.{revision.id}.{number}"
        return Ref("v1", "Secret", name, self._record.namespace)

    def _secret(self, revision: Revision, number: int, part: bytes) -> Object:
        ref = self._ref(revision, number)
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": ref.name, "namespace": ref.namespace},
            "type": REVISION_TYPE,
            "immutable": True,
            "data": {"part": base64.b64encode(part).decode()},
        }
