# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take over a release from Helm, which can uninstall it for as long as its records exist.

The records go last. Until then they say what the release had, so a killed takeover can finish.
"""

from __future__ import annotations

import base64
import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from .._apply.applyset import set_of
from .._apply.installation import Installation
from .._apply.locating import locate, still_served
from .._kube.client import Client
from .._manifests.chart import values
from .._manifests.chart.output import manifests_in, split_hooks
from .._manifests.release import Release, Rendering
from .._rules.errors import ApiError, InputError, refuse
from .._rules.objects import NAMESPACE, Manifest, Object, Ref, dig
from .._task.changes import Change
from .._task.task import Task

FIELD_MANAGER = "helm"

_NAME, _NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_SOURCE = re.compile(r"(?m)^---\n# Source: (.*)\n")
_VALID_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")


@dataclass(frozen=True)
class HelmRelease:
    client: Client
    namespace: str
    name: str
    records: Sequence[Object]
    """One for each revision, the oldest first."""

    @classmethod
    def find(cls, client: Client, address: str) -> HelmRelease | None:
        """Return the release `namespace/name`, unless it is unknown or was uninstalled."""
        namespace, name = address.split("/", 1)
        if not namespace or not _VALID_NAME.fullmatch(name):
            return None
        for kind in ("Secret", "ConfigMap"):  # Where each of Helm's drivers keeps them.
            found = client.list("v1", kind, namespace, labels=f"owner=helm,name={name}")
            records = sorted(found, key=lambda each: int(_label(each, "version") or 0))
            if records and _label(records[-1], "status") != "uninstalled":
                return cls(client, namespace, name, records)
        return None

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @cached_property
    def deployed(self) -> Release | None:
        """The last revision that Helm finished."""
        return self._revisions[0] if _label(self._current[0], "status") == "deployed" else None

    @cached_property
    def objects(self) -> list[Object]:
        """What is there of the release, and has not passed to someone else."""
        found: dict[str, Object] = {}
        for revision in self._revisions:
            bare = {m.ref: Manifest(_identity(m.ref)) for m in revision.manifests}
            served = still_served(self.client, list(bare.values()))
            served = [m for m in served if self.client.serves(m.ref.api_version, m.ref.kind)]
            refs = [m.ref for m in locate(self.client, served, self.namespace)]
            found |= {obj["metadata"]["uid"]: obj for obj in self.client.get_existing(refs)}
        return [obj for obj in found.values() if release_of(obj) == str(self)]

    @property
    def chart(self) -> str:
        return self._contents[-1]["chart"]["metadata"]["name"]  # type: ignore[no-any-return]

    @property
    def values(self) -> Object:
        """Those that Helm was given, without the chart's defaults."""
        return self._contents[-1].get("config") or {}

    def is_replaced_by(self, refs: Collection[Ref]) -> bool:
        """Say whether `refs` hold all of the release's workloads, or if it has none, most of it."""
        ours = {ref.identity for ref in refs}
        theirs = [Ref.of(obj) for obj in self.objects]
        if workloads := [ref for ref in theirs if ref.group_kind[0] == "apps"]:
            return all(ref.identity in ours for ref in workloads)
        return 2 * sum(ref.identity in ours for ref in theirs) >= len(theirs)

    def check_rights(self) -> None:
        try:
            self.client.delete(Ref.of(self.records[-1]), dry_run=True)
        except ApiError as error:
            raise InputError(f"Cannot take over the Helm release {self}: {error}") from None

    def retire(self, installation: Installation) -> None:
        """Delete the records, the newest last, since a rerun needs those."""
        task = installation.task
        if not task.check_mode:
            installation.applier.before_write()
        for record in self.records:
            ref = Ref.of(record)
            self.client.delete(ref, uid=record["metadata"]["uid"], dry_run=task.check_mode)
            task.changes.append(Change(ref, "deleted"))  # With no content: it holds the values.

    @cached_property
    def _current(self) -> Sequence[Object]:
        """The last deployed revision and the failed ones since, whose objects may be there too."""
        deployed = [i for i, r in enumerate(self.records) if _label(r, "status") == "deployed"]
        return self.records[max(deployed, default=0) :]

    @cached_property
    def _contents(self) -> list[Object]:
        return [_opened(record) for record in self._current]

    @cached_property
    def _revisions(self) -> list[Release]:
        return [self._as_release(content) for content in self._contents]

    def _as_release(self, content: Object) -> Release:
        unnamed, *named = _SOURCE.split(content.get("manifest") or "")
        texts = [(f"Helm's release {self}", unnamed), *zip(named[::2], named[1::2], strict=True)]
        texts += [(hook["path"], hook["manifest"]) for hook in content.get("hooks") or ()]
        manifests, hooks = split_hooks([m for pair in texts for m in manifests_in(*pair)])
        about = content["chart"]["metadata"]
        rendering = Rendering(
            name=self.name,
            namespace=self.namespace,
            chart=about["name"],
            version=about["version"],
            values=values.digest(content.get("config") or {}),
            is_upgrade=content["version"] > 1,
        )
        return Release(manifests, about["version"], hooks, rendering=rendering)


def release_of(obj: Object | None) -> str:
    """Return the `namespace/name` of the Helm release that an object says it is part of."""
    notes = dig(obj, "metadata", "annotations", default={})
    return f"{notes.get(_NAMESPACE, '')}/{notes[_NAME]}" if _NAME in notes else ""


def namesake(task: Task, namespace: str) -> HelmRelease | None:
    """Return the Helm release that has the task's name, as far as the account can see."""
    return _visible(task.client, f"{namespace}/{_name(task)}", is_needed=False)


def refuse_helms_own(task: Task, rendering: Rendering) -> None:
    """Refuse to apply a chart over Helm's release of it, for a task that cannot take that over."""
    address = f"{rendering.namespace}/{rendering.name}"
    found = _visible(task.client, address, is_needed=False)
    if found and found.chart == rendering.chart:
        raise InputError(
            f"Helm installed this chart as {found}, and could still uninstall it. "
            "To take it over, use trimtab.k8s.operator"
        )


def to_take_over(
    installation: Installation, release: Release, live: Sequence[Object], begun: Collection[str]
) -> list[HelmRelease]:
    """Return the Helm releases that `release` replaces, and count their objects as members.

    `live` are its objects that exist. Taking over deletes the rest of a Helm release, so merely
    sharing an object with one is refused.
    """
    task, name = installation.task, _name(installation.task)
    shared: dict[str, list[Object]] = {}
    for obj in live:
        if release_of(obj) and Ref.of(obj).group_kind != NAMESPACE:
            shared.setdefault(release_of(obj), []).append(obj)
    is_asked = bool(task.params["release_name"])
    named = [f"{installation.namespace}/{name}"] if release.rendering or is_asked else []
    taken = []
    problems: list[str] = []
    for address in sorted({*shared, *begun, *named}):
        new = [Ref.of(obj) for obj in shared.get(address, ()) if not set_of(obj)]
        if not (found := _visible(task.client, address, is_needed=bool(new) or address in begun)):
            continue
        is_same_chart = release.rendering and release.rendering.chart == found.chart
        is_named = found.name == name and (address in shared or is_same_chart or is_asked)
        is_covered = address in shared and found.is_replaced_by([*map(Ref.of, live)])
        if address in begun or is_named or is_covered:
            found.check_rights()
            installation.count_in([obj for obj in found.objects if not set_of(obj)])
            taken.append(found)
        else:
            problems += _trespasses(found, new)
    refuse(problems)
    return taken


def _name(task: Task) -> str:
    return str(task.params["release_name"] or task.params["name"])


def _visible(client: Client, address: str, *, is_needed: bool) -> HelmRelease | None:
    try:
        return HelmRelease.find(client, address)
    except ApiError as error:
        if error.status == 403 and not is_needed:
            return None
        raise InputError(f"Cannot take over the Helm release {address}: {error}") from None


def _trespasses(release: HelmRelease, refs: Sequence[Ref]) -> Iterator[str]:
    held = {Ref.of(obj).identity for obj in release.objects}
    for ref in (ref for ref in refs if ref.identity in held):
        yield (
            f"{ref}: is one part of the Helm release {release}, which could still delete it. "
            f"Leave it out, or set release_name to {release.name} to take over that release "
            "and delete what these manifests lack"
        )


def _label(record: Object, name: str) -> str:
    return str(dig(record, "metadata", "labels", name, default=""))


def _identity(ref: Ref) -> Object:
    metadata = {"name": ref.name, "namespace": ref.namespace}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}


def _opened(record: Object) -> Object:
    try:
        data = record["data"]["release"]
        data = base64.b64decode(data) if record["kind"] == "Secret" else data
        content: Object = json.loads(gzip.decompress(base64.b64decode(data)))
    except (KeyError, ValueError, OSError, EOFError, zlib.error):
        raise InputError(f"{Ref.of(record)}: not a release as Helm 3 and 4 record it") from None
    return content
