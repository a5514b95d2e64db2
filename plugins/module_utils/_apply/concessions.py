# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fields that a manifest leaves to a controller, though it names them or used to."""

from __future__ import annotations

import base64
import copy
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from .._kube.client import Client
from .._rules.errors import ApiError
from .._rules.objects import CRD, SECRET, Object, Ref, dig
from .fields import Path, path_to

REPLICAS = path_to("spec", "replicas")

_ADMISSION = "admissionregistration.k8s.io"
_CA_HOLDERS = {
    CRD: ("spec", "conversion", "webhook", "clientConfig"),
    ("apiregistration.k8s.io", "APIService"): ("spec",),
}
_CERTIFICATE_KEYS = ("ca.crt", "tls.crt", "tls.key")


def without_placeholders(manifest: Object, live: Object) -> tuple[Object, tuple[Path, ...]]:
    """Return a manifest without the placeholders that have been filled in, and their paths."""
    if not any(_filled_in(manifest, live)):
        return manifest, ()
    manifest = copy.deepcopy(manifest)
    found = list(_filled_in(manifest, live))
    for holder, path in found:
        del holder[path[-1][2:]]
    return manifest, tuple(path for _holder, path in found)


def _filled_in(manifest: Object, live: Object) -> Iterator[tuple[Object, Path]]:
    kind = Ref.of(manifest).group_kind
    if kind == ("rbac.authorization.k8s.io", "ClusterRole"):
        if manifest.get("aggregationRule") and "rules" in manifest:
            yield manifest, path_to("rules")
    elif kind == SECRET:
        for key in _CERTIFICATE_KEYS:
            if dig(manifest, "data", key) == "" and dig(live, "data", key):
                yield manifest["data"], path_to("data", key)
    elif keys := _CA_HOLDERS.get(kind):
        if _was_injected(dig(manifest, *keys), dig(live, *keys)):
            yield dig(manifest, *keys), path_to(*keys, "caBundle")
    elif kind[0] == _ADMISSION and isinstance(manifest.get("webhooks"), list):
        configs = {hook["name"]: hook["clientConfig"] for hook in live.get("webhooks", ())}
        for hook in manifest["webhooks"]:
            if _was_injected(dig(hook, "clientConfig"), configs.get(str(dig(hook, "name")))):
                item = "k:" + json.dumps({"name": hook["name"]}, separators=(",", ":"))
                yield hook["clientConfig"], ("f:webhooks", item, "f:clientConfig", "f:caBundle")


def _was_injected(wanted: Any, live: Any) -> bool:
    if not isinstance(wanted, dict) or "caBundle" not in wanted:
        return False
    with suppress(ValueError):
        if b"-----BEGIN" in base64.b64decode(str(wanted["caBundle"] or "")):
            return False
    return dig(live, "caBundle") not in (None, wanted["caBundle"])


class Autoscalers:
    """Knows which workloads are scaled from outside: in the cluster, or once a plan is written."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._planned: set[tuple[str, str, str]] = set()
        self._live: dict[str, set[tuple[str, str, str]] | None] = {}

    def expect(self, manifests: Iterable[Object]) -> None:
        self._planned |= _targets(manifests)

    def may_scale(self, ref: Ref) -> bool:
        target = (ref.namespace, ref.kind, ref.name)
        if target in self._planned:
            return True
        if ref.namespace not in self._live:
            self._live[ref.namespace] = self._look_up(ref.namespace)
        live = self._live[ref.namespace]
        return live is None or target in live

    def _look_up(self, namespace: str) -> set[tuple[str, str, str]] | None:
        try:
            found = self._client.list("autoscaling/v2", "HorizontalPodAutoscaler", namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            return None
        return _targets(found)


def _targets(objects: Iterable[Object]) -> set[tuple[str, str, str]]:
    # KEDA's ScaledObject names its target in the same way, and may leave out the kind.
    return {
        (Ref.of(obj).namespace, str(target.get("kind", "Deployment")), str(target.get("name")))
        for obj in objects
        if isinstance(target := dig(obj, "spec", "scaleTargetRef"), dict)
    }
