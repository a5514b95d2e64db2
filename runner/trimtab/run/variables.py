"""The extra vars of a run. Whoever can write a resource supplies data, and nothing more."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trimtab.config.watch import Watch
from trimtab.engine.names import known
from trimtab.model import objects, steering
from trimtab.model.objects import GVK, MAX_DEPTH, Key, Object
from trimtab.model.shapes import UNKNOWN, Shape
from trimtab.run.snake_case import convert_keys, depends_on_shape, snake_case

TOO_DEEP = f"The resource is nested more than {MAX_DEPTH} levels deep"

META = "ansible_operator_meta"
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
    hiding: tuple[str, ...]
    """Spec keys that hide a function of Jinja's."""


def needs_shape(watch: Watch, obj: Mapping[str, Any]) -> bool:
    """Whether the kind's schema has a say in this resource's variables."""
    converts = watch.snake_case_parameters and not objects.is_too_deep(obj)
    return converts and depends_on_shape(_spec(obj))


def extra_vars(
    watch: Watch, obj: Mapping[str, Any], *, finalizing: bool, shape: Shape = UNKNOWN
) -> Variables:
    if objects.is_too_deep(obj):
        raise RefusedError(TOO_DEEP)
    spec, converts = _spec(obj), watch.snake_case_parameters
    parameters = convert_keys(spec, shape.at("spec")) if converts else spec
    keys = {snake_case(key) if converts else key: key for key in sorted(spec)}
    own = {**watch.vars, **(watch.finalizer.vars if finalizing and watch.finalizer else {})}

    key = Key.of(watch.gvk, obj)
    whole = whole_name(key.gvk)
    # Extra vars outrank the inventory, so Ansible's own could redirect or re-identify the play.
    values = {name: value for name, value in parameters.items() if not known.may_be_reserved(name)}
    values |= {
        META: {"name": key.name, "namespace": key.namespace},
        # A role that copies its resource's annotations must not restart pods for ours.
        whole: {**steering.unsteered(obj), "spec": spec},
        f"{whole}_spec": spec,
    }
    contested = {
        name: {"value": value, "refusal": _refusal(name, keys[name], whole)}
        for name, value in parameters.items()
        if _is_contested(name, own)
    }
    if contested:
        values[known.CONTESTED] = contested
    if watch.mark_unsafe:
        values = _as_text(values)
    elif "status" in obj:
        # Status quotes failed tasks, whose Jinja must not be evaluated by the next run.
        values[whole]["status"] = _as_text(obj["status"])
    lost = (name for name in contested if known.is_reserved(name) or name in known.ALWAYS_SHADOWED)
    return Variables(
        values | own,
        withheld=tuple(keys[name] for name in lost),
        inert=tuple(_jinja_fields(spec, "spec")) if watch.mark_unsafe else (),
        hiding=tuple(keys[name] for name in keys if name in known.FUNCTIONS and name not in own),
    )


def whole_name(gvk: GVK) -> str:
    """Return the variable that holds the whole resource."""
    return re.sub(r"[.-]", "_", f"_{gvk.group}_{gvk.kind.lower()}")


def _spec(obj: Mapping[str, Any]) -> Object:
    return obj["spec"] if isinstance(obj.get("spec"), dict) else {}


def _is_contested(name: str, own: Mapping[str, Any]) -> bool:
    if name in own or name == META:  # the operator's choice, which wins over any spec
        return name in known.ALWAYS_SHADOWED
    return name in known.SHADOWED or known.may_be_reserved(name)


def _refusal(name: str, key: str, whole: str) -> str:
    return (
        f"spec.{key} cannot be read as the variable {name}, which is Ansible's own. "
        f"Read {whole}_spec['{key}'], or give that another name under vars in watches.yaml."
    )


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


def hints(variables: Variables, failure: str = "") -> list[str]:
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
    if variables.hiding and "not callable" in failure:
        keys = ", ".join(f"spec.{key}" for key in variables.hiding)
        found.append(f"Note: {keys} hides the Jinja function of the same name. Rename the field.")
    return found
