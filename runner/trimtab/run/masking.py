"""Hides a run's secrets from whatever text leaves the run.

What a secret is, and how it may be spelt, is the collection's rule. This knows where a run meets
secrets: in Secrets, in its variables and in the environment.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.secret_names import (
    is_ordinary,
    points_at_an_object,
    secrets_in_variables,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.secrets import MASK, Secrets

# From -vvv on, Ansible prints each command with the task's environment, under no_log too.
_COMMAND = re.compile(r"^((?:\x1b\[[\d;]*m)?<[^>\n]{1,255}> (?:SSH: )?EXEC ).*", re.M | re.S)
_LISTS_THE_ENVIRONMENT = re.compile(r"""PATH(=|\\*["']?: )""")
_PATHS = re.compile(r"/[a-z0-9_./:-]*")
_RESULTS = frozenset(
    f"runner_{each}"
    for each in ("on_ok", "on_failed", "item_on_ok", "item_on_failed", "item_on_skipped", "retry")
)

Findings = Mapping[str, Any]
"""What the play reports of its variables: see `engine/callback/trimtab_secrets.py`."""


class Masker:
    def __init__(self) -> None:
        self._secrets = Secrets(in_halves=False)
        self._environment: Mapping[str, str] = {}
        self._findings: Callable[[], Iterable[Findings]] = tuple
        self._generated: set[str] = set()
        self._generating_tasks: set[str] = set()
        self._registers: dict[str, str] = {}

    def hide(self, value: str) -> None:
        self._secrets.notice_value(value)

    def hide_secret(self, secret: Mapping[str, Any]) -> None:
        """The items of a list do not name their kind."""
        self._secrets.notice({**secret, "kind": "Secret"})

    def hide_variables(self, variables: Any) -> None:
        for value in secrets_in_variables(variables, self._generated):
            self.hide(value)

    def hide_environment(self, environment: Mapping[str, str]) -> None:
        """Hide its secrets anywhere, and its other values wherever it is listed whole."""
        self._environment = environment
        self.hide_variables(environment)

    def follow(self, findings: Callable[[], Iterable[Findings]]) -> None:
        """Ask for the play's new findings before anything is masked."""
        self._findings = findings

    def learn(self, event: Mapping[str, Any]) -> None:
        """A result may show a variable in the very event that sets it."""
        data = event.get("event_data") or {}
        if event.get("event") not in _RESULTS or not isinstance(result := data.get("res"), dict):
            return
        self._catch_up()
        if register := self._registers.get(str(data.get("task_uuid"))):
            self.hide_variables({register: {"changed": False, **result}})
        if data.get("task_uuid") in self._generating_tasks:
            self._generated.update(result.get("ansible_facts", ()))
        self.hide_variables(result.get("ansible_facts"))
        self.hide_variables(result.get(str(result.get("ansible_loop_var"))))
        self.hide_variables([result.get(key) for key in ("invocation", "json", "stdout")])
        if str(data.get("task_action")).rpartition(".")[2] == "debug":
            self.hide_variables(result)

    def __call__(self, text: str) -> str:
        masked: str = self.within(text)
        return masked

    def apart_from(self, text: str, files: Collection[str]) -> str:
        """A mask inside a task's path would hide no secret, but give one away."""
        spared = "|".join(map(re.escape, sorted(filter(None, files), key=len, reverse=True)))
        parts = re.split(f"({spared})", text) if spared else [text]
        parts[::2] = map(self, parts[::2])
        return "".join(parts)

    def within(self, value: Any, sparing: Collection[str] = ()) -> Any:
        """Return JSON data with every text in it masked, except under the keys in `sparing`."""
        self._catch_up()
        return self._without_environments(self._secrets.mask(value, sparing))

    def in_data(self, value: Any, field: str) -> Any:
        """Programs act on data, so a name, a host or a version stays unless it holds a password."""
        if isinstance(value, Mapping):
            return {key: self.in_data(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.in_data(item, field) for item in value]
        if isinstance(value, str) and field != "message" and is_ordinary(field, value):
            self._catch_up()
            if points_at_an_object(field) or not self._secrets.is_password_in(value):
                return value
        return self.within(value)

    def _catch_up(self) -> None:
        for findings in self._findings():
            self._generated.update(findings.get("generated", ()))
            self._generating_tasks.update(findings.get("generating", ()))
            self._registers.update(findings.get("registers", {}))
            for value in findings.get("secrets", ()):
                self.hide(value)

    def _without_environments(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            value = _COMMAND.sub(rf"\1{MASK}", value) if "EXEC " in value else value
            return self._listed.mask(value) if _LISTS_THE_ENVIRONMENT.search(value) else value
        if key in ("ansible_env", "env") and isinstance(value, Mapping) and "PATH" in value:
            return self._listed.mask(value)
        if isinstance(value, Mapping):
            return {name: self._without_environments(item, name) for name, item in value.items()}
        if isinstance(value, list):
            if any(isinstance(line, str) and line.startswith("PATH=") for line in value):
                return self._listed.mask(value)
            return [self._without_environments(item) for item in value]
        return value

    @cached_property
    def _listed(self) -> Secrets:
        secrets = Secrets(in_halves=False)
        for name, value in self._environment.items():
            if not _PATHS.fullmatch(value):
                secrets.notice_value(value, name)
        return secrets
