"""Tells the run's process which of the play's variables hold secrets, so that it can mask them.

Events do not say: a role's defaults are in none, and `no_log` empties the one that sets a fact.
"""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase
from jinja2.runtime import Context

_RULE = "ansible_collections/trimtab/k8s/plugins/module_utils/_rules/secret_names.py"


def _load_own_rule() -> Any:
    """By path, since Ansible may find another copy of the collection. The fork server has it."""
    name = "_trimtab_secret_names"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[3] / _RULE)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


_rule = _load_own_rule()


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "trimtab_secrets"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self._path = os.environ.get("TRIMTAB_FINDINGS", "")
        self.disabled = not self._path
        self._play: Any = None
        self._visited: set[str] = set()
        self._facts: dict[tuple[int, str, str], object] = {}
        self._generated: set[str] = set()
        self._names_are_unknown = False
        """The last task generates passwords under names that are templates, as in a loop."""
        self._holding_templates: dict[str, object] = {}
        """The variables with a template under a secret's key, and the value that each last had."""
        self._secret_templates: set[str] = set()
        self._told: set[str] = set()
        if self._path:
            self._watch_templating()
            self._watch_lazy_values()

    def _watch_templating(self) -> None:
        """A variable that is a template has a value only when, and where, a task uses it."""
        resolve = Context.resolve_or_missing

        def resolve_and_tell(context: Context, key: str) -> Any:
            value = resolve(context, key)
            is_text = isinstance(value, str) or hasattr(type(value), "__ENCRYPTED__")
            if is_text and _rule.names_a_secret(key):
                self._tell_secrets(_rule.secrets_in_variables({key: str(value)}))
            # Not the lazy kinds of ansible-core 2.19, where a look would evaluate every key.
            elif (is_text or type(value) in (dict, list)) and self._has_new_value(key, value):
                self._holding_templates[key] = value if is_text else value.copy()
                self._tell_secrets(_rule.secrets_in_variables({key: value}))
            return value

        Context.resolve_or_missing = resolve_and_tell  # type: ignore[assignment, method-assign]

    def _watch_lazy_values(self) -> None:
        """From ansible-core 2.19, a template in a dictionary waits until its key is asked for."""
        if not (module := sys.modules.get("ansible._internal._templating._lazy_containers")):
            return
        render = module._AnsibleLazyTemplateMixin._proxy_or_render_lazy_value

        def render_and_tell(container: Any, key: Any, lazy: Any) -> Any:
            value = render(container, key, lazy)
            if isinstance(value, str) and (template := getattr(lazy, "value", value)) is not value:
                if isinstance(key, str) and _rule.names_a_secret(key):
                    self._tell_secrets(_rule.secrets_in_variables({key: value}))
                elif isinstance(template, str) and template.strip() in self._secret_templates:
                    self._tell_secrets(_rule.secrets_in_variables({"secret": value}))
            return value

        module._AnsibleLazyTemplateMixin._proxy_or_render_lazy_value = render_and_tell

    def _has_new_value(self, name: str, value: object) -> bool:
        return name in self._holding_templates and self._holding_templates[name] != value

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play
        self._visited.clear()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self._tell_secrets(self._in_new_facts())
        generated = set(_generated_by(task))
        self._generated |= generated
        self._names_are_unknown = any("{" in name for name in generated)
        self._tell(generating=[task._uuid] if self._names_are_unknown else [])
        register = task.register if isinstance(task.register, str) else ""
        is_secret = register in generated or _rule.names_a_secret(register)
        self._tell(generated=list(generated), registers={task._uuid: register} if is_secret else {})
        self._tell_literals(task.get_vars())
        if (role := task._role) and self._is_first_visit(role._uuid):
            self._tell_literals(role.get_default_vars())
            self._tell_literals(role.get_vars())

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._tell_secrets(self._in_new_facts())
        if self._is_first_visit(host.get_name()):  # those of the inventory and of the play
            manager = self._play.get_variable_manager()
            variables = manager.get_vars(play=self._play, host=host, include_hostvars=False)
            known = {"vars", "ansible_facts", *manager.extra_vars}
            self._tell_literals({name: variables[name] for name in variables.keys() - known})

    def _is_first_visit(self, place: str) -> bool:
        is_first = place not in self._visited
        self._visited.add(place)
        return is_first

    def _in_new_facts(self) -> Iterator[str]:
        """Look at what `set_fact`, `register` and `include_vars` have set since the last look."""
        manager = self._play.get_variable_manager()
        for index, cache in enumerate((manager._nonpersistent_fact_cache, manager._vars_cache)):
            for host, facts in cache.items():
                for name, value in facts.items():
                    if self._facts.get((index, host, name)) is not value:
                        self._facts[index, host, name] = value
                        yield from self._in_fact(name, value)

    def _in_fact(self, name: str, value: object) -> Iterator[str]:
        if self._names_are_unknown and not _rule.is_task_result(value):
            self._generated.add(name)
        is_secret = name in self._generated or _rule.names_a_secret(name)
        if is_secret or not _rule.is_task_result(value):  # a result may be huge
            yield from _rule.secrets_in_variables({name: value}, self._generated)

    def _tell_literals(self, variables: Mapping[str, Any]) -> None:
        """A template is not evaluated here, since a lookup may do anything."""
        for name, value in variables.items():
            found = set(_rule.secrets_in_variables({name: value}))
            if templates := {each for each in found if "{{" in each or "{%" in each}:
                self._holding_templates.setdefault(name, None)
                self._secret_templates |= templates
            self._tell_secrets(found - templates)

    def _tell_secrets(self, secrets: Iterable[str]) -> None:
        new = set(secrets) - self._told
        self._told |= new
        self._tell(secrets=list(new))

    def _tell(self, **findings: object) -> None:
        if any(findings.values()):
            with Path(self._path).open("a", encoding="ascii") as file:
                file.write(f"{json.dumps(findings)}\n")


def _generated_by(task: Any) -> Iterator[str]:
    """Name the variables that a task will fill with a new password."""
    action = task.action.rpartition(".")[2]
    if action == "set_fact":
        loop_variable = task.loop_control.loop_var if task.loop_control else "item"
        near = {**task.vars, loop_variable: f"query('{task.loop_with}', {task.loop})"}
        for name, value in task.args.items():
            used = [near[word] for word in re.findall(r"\w+", str(value)) if word in near]
            if any(_rule.generates_a_secret(str(each)) for each in (value, *used)):
                yield name
    elif action in ("command", "shell") and isinstance(task.register, str):
        yield from [task.register] if _rule.generates_a_secret(str(task.args)) else []
