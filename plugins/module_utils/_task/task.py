# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One call of a module: its options, its client, and what it has to say.

All that a module says leaves through here, so this is where secrets are masked.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._kube.client import Client
from .._kube.connection import connect
from .._rules.secrets import Secrets
from .changes import Change
from .report import report

# These may hold Secrets or credentials. `no_log` would star out each of their words, such as
# "default" or "Secret", wherever it appears in the result.
NOT_ECHOED = ("chart", "definition", "kubeconfig", "values")
# Playbooks act on these parts of a result, and a password may well be `postgres`.
_NAMES = frozenset(
    {"action", "api_version", "cause", "container", "kind", "name", "namespace", "pod", "version"}
)
# The data that `info`, `status` and `event` were asked for.
_ASKED_FOR = frozenset({"resources", "status", "event"})


class Task:
    """One call of a module. Whatever is added to `changes` is reported, after a failure too."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.params: dict[str, Any] = module.params
        self.check_mode: bool = module.check_mode
        self.changes: list[Change] = []
        self.reported: dict[str, Any] = {}  # Further parts of the result, after a failure too.
        self.secrets = Secrets()  # Those that pass through `client` are noticed by themselves.
        self._warnings: list[str] = []

    @cached_property
    def client(self) -> Client:
        client = connect(self.params)
        client.on_object = self.secrets.notice
        return client

    def warn(self, message: str) -> None:
        self._warnings.append(message)  # Its secrets may not be known yet.

    def finish(self, outcome: Mapping[str, Any]) -> dict[str, Any]:
        """Let go of the cluster, and return the whole result, safe to show."""
        if "client" in vars(self):
            self.client.close()
            self._warnings += self.client.warnings
        for warning in self.secrets.mask(self._warnings):
            self.module.warn(warning)
        self.params.update(self.secrets.mask(self.params, NOT_ECHOED))  # Ansible echoes them.
        # The summary callback must not count a forecast as a change that was made.
        forecast = {"check_mode": True} if self.check_mode else {}
        said = self.secrets.mask({**self.reported, **outcome}, sparing=_NAMES | _ASKED_FOR)
        return {**report(self._masked_changes(), with_diff=self.module._diff), **forecast, **said}

    def _masked_changes(self) -> list[Change]:
        """Masked all at once, which is far quicker, and before YAML adds its own escapes."""
        steps = iter(self.secrets.mask_patch([s for each in self.changes for s in each.patch]))
        sides = self.secrets.mask(
            [(each.before, each.after) if self.module._diff else ({}, {}) for each in self.changes]
        )
        return [
            replace(each, patch=[next(steps) for _step in each.patch], before=before, after=after)
            for each, (before, after) in zip(self.changes, sides, strict=True)
        ]
