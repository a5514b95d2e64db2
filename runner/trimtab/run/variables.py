"""The extra vars of a run. Whoever can write a resource supplies data, and nothing more."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trimtab.config.watch import Watch
from trimtab.model import objects
from trimtab.model.objects import MAX_DEPTH, Key, Object
from trimtab.run.snake_case import convert_keys, snake_case

# Extra vars outrank the inventory, so these would redirect or re-identify the play.
_RESERVED = re.compile(
    r"_*ansible_.*|inventory_(dir|file|hostname|hostname_short)|group_names|hostvars|vars",
    re.DOTALL,
)
_JINJA = re.compile(r"\{[{%]")


class RefusedError(Exception):
    """The resource cannot be given to Ansible as it is."""


@dataclass(frozen=True)
class Variables:
    values: Object
    withheld: tuple[str, ...]
    """Spec keys that would have set Ansible's own variables."""
    inert: tuple[str, ...]
    """Fields with Jinja in them that is passed on as text."""


def extra_vars(watch: Watch, obj: Mapping[str, Any], *, finalizing: bool) -> Variables:
    if objects.is_too_deep(obj):
        raise RefusedError(f"The resource is nested more than {MAX_DEPTH} levels deep")
    spec = obj["spec"] if isinstance(obj.get("spec"), dict) else {}
    rename = snake_case if watch.snake_case_parameters else str
    withheld = tuple(key for key in spec if _RESERVED.fullmatch(rename(key)))
    parameters = {key: value for key, value in spec.items() if key not in withheld}
    if watch.snake_case_parameters:
        parameters = convert_keys(parameters)

    key = Key.of(watch.gvk, obj)
    whole = re.sub(r"[.-]", "_", f"_{key.gvk.group}_{key.gvk.kind.lower()}")
    values = {
        **parameters,
        "ansible_operator_meta": {"name": key.name, "namespace": key.namespace},
        whole: {**obj, "spec": spec},
        f"{whole}_spec": spec,
    }
    if watch.mark_unsafe:
        values = _as_text(values)
    elif "status" in obj:
        # Status quotes failed tasks, whose Jinja must not be evaluated by the next run.
        values[whole]["status"] = _as_text(obj["status"])
    values |= watch.vars
    if finalizing and watch.finalizer:
        values |= watch.finalizer.vars
    inert = tuple(_jinja_fields(spec, "spec")) if watch.mark_unsafe else ()
    return Variables(values, withheld, inert)


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return {"__ansible_unsafe": value}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return value


def _jinja_fields(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, str) and _JINJA.search(value):
        yield path
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _jinja_fields(item, f"{path}.{step}")


def hints(variables: Variables) -> list[str]:
    """Explain how the safe handling of a spec may have caused a failure."""
    found = []
    if variables.inert:
        found.append(
            f"Note: Jinja in {', '.join(variables.inert[:5])} was passed as plain text. If the "
            "role relies on its evaluation, set markUnsafe: false in watches.yaml."
        )
    if variables.withheld:
        keys = ", ".join(f"spec.{key}" for key in variables.withheld[:5])
        found.append(f"Note: {keys} was not passed on: a spec cannot set Ansible's own variables.")
    return found
