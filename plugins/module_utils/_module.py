# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point that all modules share: options in, one function, a result or a failure out.

All that a module says leaves through here, so this is where secrets are masked.
"""

from __future__ import annotations

import gc
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ._apply.changes import Change, report
from ._kube.client import Client
from ._kube.connection import connect, connection_options
from ._rules.errors import Error, InputWarning
from ._rules.secrets import Secrets

# These may hold Secrets or credentials. `no_log` would star out each of their words, such as
# "default" or "Secret", wherever it appears in the result.
_NOT_ECHOED = ("chart", "definition", "kubeconfig", "values")
# Playbooks act on these parts of a result, and a password may well be `postgres`.
_NAMES = frozenset(
    {"action", "api_version", "cause", "container", "kind", "name", "namespace", "pod", "version"}
)
# The data that `info`, `status` and `event` were asked for.
_ASKED_FOR = frozenset({"resources", "status", "event"})
_MOST_INPUT_WARNINGS = 20


class _DiscreetModule(AnsibleModule):
    """Keeps manifests and inline credentials out of the system log and of verbose output."""

    def log(self, msg: str, log_args: Any = None) -> None:
        super().log(msg.partition(" with ")[0] if msg.startswith("Invoked with") else msg)

    def exit_json(self, **result: Any) -> None:
        self._forget_private_arguments()
        super().exit_json(**result)

    def fail_json(self, msg: str, **result: Any) -> None:
        self._forget_private_arguments()
        super().fail_json(msg=msg, **result)

    def _forget_private_arguments(self) -> None:
        params = getattr(self, "params", {})
        for name in _NOT_ECHOED:
            if params.get(name):
                params[name] = "NOT_LOGGING_PARAMETER"
        if ":" in str(params.get("src")):  # A manifest, given where a path belongs.
            params["src"] = "NOT_LOGGING_PARAMETER"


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
        self.params.update(self.secrets.mask(self.params, _NOT_ECHOED))  # Ansible echoes them.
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


def run_module(
    action: Callable[[Task], Mapping[str, Any]],
    options: Mapping[str, Any],
    *,
    connects: bool = True,
    **constraints: Any,
) -> None:
    """Run `action` as a module with check mode. `constraints` are AnsibleModule's.

    The result is `changed`, `objects` and `diff` from `task.changes`, overlaid with what `action`
    returns, or with the details of the `Error` that it raises.
    """
    gc.freeze()  # What was imported stays, so the collector need not go through it again.
    spec = {**(connection_options() if connects else {}), **options}
    module = _DiscreetModule(argument_spec=spec, supports_check_mode=True, **constraints)
    task = Task(module)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        try:
            outcome, failed = action(task), False
        except Error as error:
            outcome, failed = {"msg": str(error), **error.details}, True
    doubts = dict.fromkeys(str(each.message) for each in caught if each.category is InputWarning)
    for doubt in list(doubts)[:_MOST_INPUT_WARNINGS]:
        task.warn(doubt)
    (module.fail_json if failed else module.exit_json)(**task.finish(outcome))
