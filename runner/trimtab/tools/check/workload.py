"""Finds the operator's pod among the manifests, and checks how it starts and stops the runner."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.model.durations import format_duration
from trimtab.tools.check.documents import get, items, mappings, place_of, text_at
from trimtab.tools.check.findings import Finding, split_remedy
from trimtab.tools.check.manifests import Manifest

Parser = Callable[[Sequence[str], Mapping[str, str]], tuple[Settings, Sequence[str]]]
"""Given arguments of `run` and an environment, returns the settings and the words left over."""

OWN_NAMESPACE = "(the operator's own)"
"""Stands for the pod's namespace where the manifests leave that to whoever applies them."""

_COMMANDS = ("ansible-operator", "trimtab")
_REFERENCE = re.compile(r"\$\((\w+)\)")
_DEFAULT_GRACE = 30
_CLOSING_TIME = 2


@dataclass(frozen=True)
class Workload:
    manifest: Manifest
    pod: dict[Any, Any]
    container: dict[Any, Any]

    @classmethod
    def find(cls, manifests: Sequence[Manifest]) -> Self | None:
        candidates = [
            cls(manifest, pod, container)
            for manifest in manifests
            if manifest.kind in ("Deployment", "StatefulSet")
            and (pod := get(manifest.content, "spec", "template", "spec"))
            for container in mappings(pod, "containers")
        ]
        # In older layouts a sidecar for the logs, named "ansible", comes first.
        candidates.sort(key=lambda each: "WATCH_NAMESPACE" not in each._variables())
        return max(filter(cls._likeness, candidates), key=cls._likeness, default=None)

    def _variables(self) -> list[str]:
        return [text_at(variable, "name") for variable in mappings(self.container, "env")]

    def _likeness(self) -> int:
        container, names = self.container, self._variables()
        return (
            4 * (_after_run(items(container, "command") + items(container, "args")) is not None)
            + 2 * any(name.startswith("ANSIBLE_") for name in names)
            + (text_at(container, "name").rpartition("-")[2] in ("manager", "operator", "ansible"))
        )

    @property
    def namespace(self) -> str:
        return self.manifest.namespace or OWN_NAMESPACE

    @property
    def account(self) -> str:
        name = text_at(self.pod, "serviceAccountName") or text_at(self.pod, "serviceAccount")
        return name or "default"

    @property
    def environment(self) -> dict[str, str]:
        """The variables whose values the manifest itself gives."""
        known = {}
        for variable in mappings(self.container, "env"):
            name = text_at(variable, "name")
            if text_at(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
                known[name] = self.namespace
            elif "valueFrom" not in variable:
                known[name] = _expand(text_at(variable, "value"), known)
        return known

    @property
    def hides_namespaces(self) -> bool:
        """Say whether WATCH_NAMESPACE may be set where the manifest does not show it."""
        named = "WATCH_NAMESPACE" in self._variables()
        value = self.environment.get("WATCH_NAMESPACE")
        return (named or "envFrom" in self.container) if value is None else "$" in value


def read_arguments(
    workload: Workload, entrypoint: list[str] | None, parse: Parser
) -> tuple[Settings | None, list[Finding]]:
    """Return the settings that the pod would run with, or None if they cannot be known."""
    container, environment = workload.container, workload.environment
    command = items(container, "command") or entrypoint or ["trimtab", "run"]
    if (words := _after_run([*command, *items(container, "args")])) is None:
        return None, []  # a script of the user's own

    def finding(severity: Any, about: str, message: str, remedy: str) -> Finding:
        named = [word for word in words if isinstance(word, str) and _is_named(word, about)]
        place = place_of(named[-1]) if named else place_of(container, "args")
        return Finding(place, severity, "arguments", message, remedy)

    if stray := [word for word in words if not isinstance(word, str)]:
        message = f"The argument {stray[0]} is not text, so the API server refuses the manifest."
        return None, [finding("error", "", message, "Put it in quotes.")]
    try:
        settings, unused = parse([_expand(word, environment) for word in words], environment)
    except TrimtabError as error:
        if _REFERENCE.search(str(error)):  # a value that only the cluster knows
            return None, []
        message, remedy = split_remedy(str(error))
        if message == str(error):
            remedy = "See `trimtab run --help`."
        return None, [finding("error", message, f"The runner would not start. {message}", remedy)]
    remedy = "Remove it. A switch takes its value after an equals sign: --leader-elect=false."
    findings = [
        finding("warning", word, f"The argument {word!r} is ignored.", remedy) for word in unused
    ]
    return settings, findings


def check_lifetime(workload: Workload, settings: Settings) -> Iterator[Finding]:
    grace = workload.pod.get("terminationGracePeriodSeconds", _DEFAULT_GRACE)
    needed = math.ceil(settings.graceful_shutdown_timeout + _CLOSING_TIME)
    if isinstance(grace, int) and grace < needed:
        yield Finding(
            place_of(workload.pod, "terminationGracePeriodSeconds"),
            "warning",
            "shutdown",
            f"The pod is killed {grace} s after it is told to stop, but the runner waits up to "
            f"{format_duration(settings.graceful_shutdown_timeout)} for its runs.",
            f"Set terminationGracePeriodSeconds to {needed} or more, or lower "
            "--graceful-shutdown-timeout.",
        )
    replicas = get(workload.manifest.content, "spec", "replicas")
    for number in (grace, replicas):
        if isinstance(number, str) and number.isdecimal():
            message = f'"{number}" is text, so the API server refuses the manifest.'
            yield Finding(place_of(number), "error", "manifests", message, "Remove the quotes.")
    if isinstance(replicas, int) and replicas > 1 and not settings.leader_elect:
        yield Finding(
            place_of(workload.manifest.content, "spec", "replicas"),
            "error",
            "arguments",
            f"Each of the {replicas} replicas would run every resource, at the same time.",
            "Add --leader-elect and --leader-election-id.",
        )


def _after_run(words: Sequence[Any]) -> list[Any] | None:
    for index, word in enumerate(words[:-1]):
        if PurePosixPath(str(word)).name in _COMMANDS and words[index + 1] == "run":
            return list(words[index + 2 :])
    return None


def _is_named(word: str, message: str) -> bool:
    first = re.search(r"--[\w-]+", message)
    return word.partition("=")[0] == (first[0] if first else message)


def _expand(text: str, environment: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda found: environment.get(found[1], found[0]), text)
