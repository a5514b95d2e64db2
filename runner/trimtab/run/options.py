"""The settings of one run: the watch's, unless an annotation on the resource overrides them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.config.watch import Watch
from trimtab.model import objects

_PREFIX = "ansible.sdk.operatorframework.io/"
_MOST_VERBOSE = 7


@dataclass(frozen=True)
class Options:
    period: float
    verbosity: int
    artifacts: int
    """How many runs to keep. 0 keeps all."""
    raw_output: bool
    warnings: tuple[str, ...]
    error: str | None
    """Set if the resource cannot be run."""


def options_for(watch: Watch, obj: Mapping[str, Any]) -> Options:
    annotations, warnings = objects.annotations(obj), []

    def number(name: str) -> int | None:
        text = annotations.get(_PREFIX + name)
        if text is None:
            return None
        if re.fullmatch(r"[+-]?[0-9]{1,9}", text.strip()):
            return max(int(text), 0)
        warnings.append(f"Ignoring the annotation {_PREFIX}{name}: it is not a whole number")
        return None

    period, error = watch.reconcile_period, None
    if (text := annotations.get(f"{_PREFIX}reconcile-period")) is not None:
        try:
            period = parse_duration(text.strip())
        except ValueError as problem:
            error = f"Unable to parse reconcile period annotation: {problem}"
    verbosity, artifacts = number("verbosity"), number("max-runner-artifacts")
    return Options(
        period=period,
        verbosity=watch.verbosity if verbosity is None else min(verbosity, _MOST_VERBOSE),
        artifacts=watch.max_runner_artifacts if artifacts is None else artifacts,
        raw_output=bool(verbosity),
        warnings=tuple(warnings),
        error=error,
    )
