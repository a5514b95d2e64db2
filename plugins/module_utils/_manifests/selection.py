# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Choose among a release payload's manifests, as the cluster-version operator does.

A payload holds variants of an object for each profile and feature set, and optional components.
What the options leave open is asked of the cluster, and only when an annotation depends on it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .._rules.errors import ApiError, InputError
from .._rules.objects import Manifest, Object, Ref, dig
from .._task.task import Task
from .loading import PAYLOAD_MARKS, read_document
from .release import Release

RUN_LEVEL = re.compile(r"0000_(\d+)_([^_]+)_")
FEATURE_SETS = ("Default", "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade", "OKD")

_PROFILE = "include.release.openshift.io/"
_FEATURE_SET = "release.openshift.io/feature-set"
_FEATURE_GATE = "release.openshift.io/feature-gate"
_MAJOR_VERSION = "release.openshift.io/major-version"
_CAPABILITY = "capability.openshift.io/name"
_USUAL_PROFILE, _HOSTED_PROFILE = "self-managed-high-availability", "ibm-cloud-managed"
_USUAL_MAJOR_VERSION = "4"


def is_payload(path: Path, manifests: Sequence[Manifest]) -> bool:
    return any(RUN_LEVEL.match(manifest.file) for manifest in manifests) or any(
        (path / name).is_file() for name in PAYLOAD_MARKS
    )


def select(task: Task, path: Path, manifests: Sequence[Manifest]) -> Release:
    """Return the manifests read from `path` that are meant for this cluster."""
    metadata = path / "release-metadata"
    version = str(dig(read_document(metadata), "version", default="")) if metadata.is_file() else ""
    target = _Target(task, version)
    profiles = {profile for manifest in manifests for profile in _profiles(manifest)}
    # Among ordinary manifests, one that was copied from OpenShift must not hide all the others.
    needs_profile = bool(profiles) and is_payload(path, manifests)
    if needs_profile and task.params["profile"] not in (None, *profiles) and path.is_dir():
        known = ", ".join(sorted(profiles))
        raise InputError(f"profile: nothing in {path} is for {target.profile}; it has {known}")
    reasons = [target.objection(manifest, needs_profile) for manifest in manifests]
    candidates = [m for m, reason in zip(manifests, reasons, strict=True) if not reason]
    disabled = target.disabled_capabilities(candidates)
    chosen, left_out = [], []
    for manifest, reason in zip(manifests, reasons, strict=True):
        if not reason and (lacking := disabled & _capabilities(manifest)):
            reason = f"needs the capability {' and '.join(sorted(lacking))}"
        if reason:
            left_out.append((manifest, reason))
        else:
            chosen.append(manifest)
        if needs_profile and not _profiles(manifest):
            task.warn(f"{manifest.ref} in {manifest.file} is left out, since it names no profile.")
    return Release(chosen, version or _operator_version(chosen), left_out=left_out)


class _Target:
    """What the payload is being installed on."""

    def __init__(self, task: Task, version: str) -> None:
        self._task = task
        self._version = version

    def objection(self, manifest: Manifest, needs_profile: bool) -> str:
        """Say why a manifest is not for this cluster, capabilities apart."""
        notes = _annotations(manifest)
        if (needs_profile or _profiles(manifest)) and notes.get(_PROFILE + self.profile) != "true":
            return f"not for the profile {self.profile}"
        if _FEATURE_SET in notes and _FEATURE_GATE in notes:
            return "names both a feature set and a feature gate"
        if _FEATURE_SET in notes and self._feature_set not in _split(notes[_FEATURE_SET]):
            return f"not for the feature set {self._feature_set}"
        for gate in _split(notes.get(_FEATURE_GATE)):
            if (gate.removeprefix("-") in self._feature_gates) == gate.startswith("-"):
                state = "off" if gate.startswith("-") else "on"
                return f"needs the feature gate {gate.removeprefix('-')} to be {state}"
        if majors := _split(notes.get(_MAJOR_VERSION)):
            wanted = [major for major in majors if not major.startswith("-")]
            if f"-{self._major}" in majors or (wanted and self._major not in wanted):
                return f"not for the major version {self._major}"
        return ""

    def disabled_capabilities(self, manifests: Sequence[Manifest]) -> set[str]:
        named = {name for manifest in manifests for name in _capabilities(manifest)}
        if (given := self._task.params["capabilities"]) is not None or not named:
            return named - set(given or ())
        status = dig(self._config("ClusterVersion", "version", "capabilities"), "status")
        if (capabilities := dig(status, "capabilities")) is None:
            return set()
        disabled = named - set(dig(capabilities, "enabledCapabilities", default=()))
        # A release may make optional what is already installed. That must not get it pruned.
        optional = [manifest for manifest in manifests if disabled & _capabilities(manifest)]
        return disabled.difference(*map(_capabilities, filter(self._exists, optional)))

    def _exists(self, manifest: Manifest) -> bool:
        namespace = manifest.ref.namespace or self._task.params["namespace"] or ""
        return bool(self._task.client.get_existing([replace(manifest.ref, namespace=namespace)]))

    @cached_property
    def profile(self) -> str:
        if given := self._task.params["profile"]:
            return str(given)
        infrastructure = self._config("Infrastructure", "cluster", "profile")
        is_hosted = dig(infrastructure, "status", "controlPlaneTopology") == "External"
        return _HOSTED_PROFILE if is_hosted else _USUAL_PROFILE

    @cached_property
    def _feature_set(self) -> str:
        return str(
            self._task.params["feature_set"]
            or dig(self._config("FeatureGate", "cluster", "feature_set"), "spec", "featureSet")
            or "Default"
        )

    @cached_property
    def _feature_gates(self) -> set[str]:
        if (given := self._task.params["feature_gates"]) is not None:
            return set(given)
        gates = self._config("FeatureGate", "cluster", "feature_gates")
        versions = dig(gates, "status", "featureGates", default=())
        matching = [each for each in versions if each.get("version") == self._version]
        newest = next(iter(matching or versions), None)
        return {gate["name"] for gate in dig(newest, "enabled", default=())}

    @cached_property
    def _major(self) -> str:
        version = self._version or dig(
            self._config("ClusterVersion", "version"), "status", "desired", "version"
        )
        return str(version or _USUAL_MAJOR_VERSION).partition(".")[0]

    def _config(self, kind: str, name: str, option: str = "") -> Object | None:
        ref = Ref("config.openshift.io/v1", kind, name)
        try:
            return next(iter(self._task.client.get_existing([ref])), None)
        except ApiError as error:
            if error.status != 403:
                raise
            remedy = f"Allow that, or set the option {option}" if option else "Allow that"
            raise InputError(
                f"Which manifests apply depends on {ref}, which this account may not get. {remedy}"
            ) from None


def _annotations(manifest: Manifest) -> Mapping[str, Any]:
    return dict(dig(manifest.content, "metadata", "annotations", default={}))


def _profiles(manifest: Manifest) -> list[str]:
    keys = _annotations(manifest)
    return [key.removeprefix(_PROFILE) for key in keys if key.startswith(_PROFILE)]


def _capabilities(manifest: Manifest) -> set[str]:
    return set(_split(_annotations(manifest).get(_CAPABILITY), "+"))


def _split(text: str | None, separator: str = ",") -> list[str]:
    return [word.strip() for word in (text or "").split(separator) if word.strip()]


def _operator_version(manifests: Sequence[Manifest]) -> str:
    for manifest in manifests:
        versions = dig(manifest.content, "status", "versions")
        if manifest.ref.kind == "ClusterOperator" and isinstance(versions, list):
            for each in versions:
                if dig(each, "name") == "operator":
                    return str(dig(each, "version", default=""))
    return ""
