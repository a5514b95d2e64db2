"""Compares a CRD's spec with the variables that its role reads.

Static reading can miss a use, so all but what is sure to fail is a warning.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from jinja2.defaults import DEFAULT_NAMESPACE

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import schemas
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import some_of
from trimtab.config.schema import WatchEntry
from trimtab.engine.interface import Content
from trimtab.engine.names import known
from trimtab.model.shapes import shape_of_schema
from trimtab.run.snake_case import convert_keys, snake_case
from trimtab.run.variables import whole_name
from trimtab.tools.check.documents import UnreadableError, get, mappings, place_of
from trimtab.tools.check.findings import Finding, Place, relative
from trimtab.tools.check.interface import Interface, interface_of
from trimtab.tools.check.usage import Chain, Usage, is_template

_FROM_ANSIBLE = {"item", "loop", "self", "varargs", "kwargs", "caller", "super", "meta", "null"}
_PREDEFINED = {*DEFAULT_NAMESPACE, *_FROM_ANSIBLE, *known.FUNCTIONS, *known.SHADOWED}

_warning = partial(Finding, severity="warning", check="variables")


def check_variables(watch: WatchEntry, contents: list[Content | None], crd: Any) -> list[Finding]:
    versions = (v for v in mappings(crd, "spec", "versions") if v.get("name") == watch.version)
    root = get(next(versions, None), "schema", "openAPIV3Schema")
    if not isinstance(root, dict) or not contents or None in contents:
        return []
    try:
        interface = interface_of(watch, contents)
    except UnreadableError as error:
        return [_warning(error.place, message=error.problem, remedy=error.remedy)]
    spec = schemas.child(root, "spec") or {}
    comparison = _Comparison(watch, spec, Usage.of(watch, contents), interface)
    return [*comparison.unread(spec, ()), *comparison.defaults(spec, ()), *comparison.pruned()]


@dataclass
class _Comparison:
    watch: WatchEntry
    spec: dict[str, Any]
    usage: Usage
    interface: Interface

    def __post_init__(self) -> None:
        whole = whole_name(self.watch.gvk)
        # The unconverted spec is a second way to the same fields.
        self._by_field: dict[Chain, Place] = {
            chain[len(start) :]: place
            for chain, place in self.usage.reads.items()
            for start in ((f"{whole}_spec",), (whole, "spec"))
            if chain[: len(start)] == start
        }
        self._is_passed_whole = () in self._by_field or (whole,) in self.usage.reads

    def _variables(self, path: Chain) -> Chain:
        return tuple(map(snake_case, path)) if self.watch.snake_case_parameters else path

    def unread(self, schema: Any, above: Chain) -> Iterator[Finding]:
        if self.usage.is_partial or self._is_passed_whole:
            return
        for key, each in _fields(schema).items():
            path = (*above, key)
            uses = [
                len(chain)
                for wanted, reads in (
                    (self._variables(path), self.usage.reads),
                    (path, self._by_field),
                )
                for chain in reads
                if chain[: len(path)] == wanted
            ]
            if self._may_be_read(path):
                continue
            if not uses:
                name = ".".join(self._variables(path))
                yield _warning(
                    place_of(key),
                    message=f"No task or template reads {_shown(path)} of {self.watch.kind}.",
                    remedy=f"Read it as {name}, or remove the field.",
                )
            elif min(uses) > len(path):
                yield from self.unread(each, path)

    def _may_be_read(self, path: Chain) -> bool:
        names = {path[-1], self._variables(path)[-1]}
        if names & self.usage.mentioned:
            return True
        # A computed name is put together from words that the role has somewhere.
        return (
            self.usage.reads_by_name
            and len(path) == 1
            and any(
                name in self.usage.words
                or any(name[i:] in self.usage.mentioned for i in _cuts(name))
                or any(name[: i + 1] in self.usage.mentioned for i in _cuts(name))
                for name in names
            )
        )

    def defaults(self, schema: Any, above: Chain) -> Iterator[Finding]:
        for key, each in _fields(schema).items():
            path = (*above, key)
            if get(each, "default") is None:
                yield from self.defaults(each, path)
                continue
            given = {"value": each["default"]}
            if self.watch.snake_case_parameters and _has_text_keys(given):
                given = convert_keys(given, shape_of_schema({"properties": {"value": each}}))
            others = self._defaults_of(self._variables(path))
            if given["value"] == {} or is_template([value for value, _ in others]):
                yield from self.defaults(each, path)
            elif others and not any(_alike(given["value"], value) for value, _ in others):
                value, place = others[0]
                yield _warning(
                    place_of(each, "default"),
                    message=f"{_shown(path)} of {self.watch.kind} defaults to "
                    f"{_brief(each['default'])}, but to {_brief(value)} in {_where(place)}.",
                    remedy="Make them agree. The CRD's is the one that the role gets.",
                )

    def _defaults_of(self, chain: Chain) -> list[tuple[Any, Place]]:
        name, keys = chain[0], chain[1:]
        own = [(get(v, *keys), place) for v, place in self.usage.defaults.get(name, ())]
        option: Any = {"options": self.interface.options}
        for key in chain:
            option = get(option, "options", key)
        declared = [(get(option, "default"), place_of(option, "default"))]
        # An empty fallback only guards against a missing variable.
        inline = [each for each in self.usage.fallbacks.get(chain, ()) if each[0] != ""]
        found = ([each for each in kind if each[0] is not None] for kind in (own, declared, inline))
        return next(filter(None, found), [])

    def pruned(self) -> Iterator[Finding]:
        for name, option in self.interface.options.items():
            if lost := self._lost((name,), converted=True):
                is_fatal = option["required"] and not self._is_defined(name)
                yield Finding(
                    place_of(name),
                    "error" if is_fatal else "warning",
                    "variables",
                    f"The CRD of {self.watch.kind} would prune the option {lost}.",
                    "Run `trimtab generate`, or start the option's description with (internal).",
                )
        if self.usage.is_too_wide:
            return
        found: dict[str, Place] = {}
        for reads, converted in ((self.usage.reads, True), (self._by_field, False)):
            for chain, place in reads.items():
                lost = self._lost(chain, converted=converted)
                if lost and not (converted and lost == chain[0] and self._is_known(lost)):
                    found.setdefault(lost, place)
        for lost, place in found.items():
            yield _warning(
                place,
                message=f"{lost} is read here, but the CRD of {self.watch.kind} would prune it.",
                remedy="Add the field to the CRD, or correct the name.",
            )
        yield from self._fixed_defaults()

    def _fixed_defaults(self) -> Iterator[Finding]:
        """Without argument specs, a role's defaults are all that tells what its input is."""
        read = {chain[0] for chain in self.usage.reads} - self.usage.assigned
        fixed = {
            name: values[0][1]
            for name, values in self.usage.defaults.items()
            if name in read and name[0] != "_" and not is_template([v for v, _ in values])
            if self._lost((name,), converted=True)
        }
        if fixed and not self.interface.is_declared:
            yield _warning(
                next(iter(fixed.values())),
                message=f"The CRD of {self.watch.kind} would prune {some_of(list(fixed))}, "
                "so no resource can change the role's default.",
                remedy="Add a field for each that is meant for users. Move the others to vars/.",
            )

    def _lost(self, chain: Chain, *, converted: bool) -> str:
        """Return the start of a chain, up to the first key that the schema does not keep."""
        schema = self.spec
        for depth, name in enumerate(filter(None, chain), 1):
            if schema.get("type", "object") != "object":
                break
            keys = (k for k in _fields(schema) if converted and self._variables((k,)) == (name,))
            key = next(keys, name)
            is_respelt = converted and key in _fields(schema) and self._variables((key,)) != (name,)
            below = schemas.child(schema, None if is_respelt else key)
            if below is None:
                return ".".join(chain[:depth])
            schema = below
        return ""

    def _is_defined(self, name: str) -> bool:
        return name in self.usage.defaults or name in self.usage.assigned

    def _is_known(self, name: str) -> bool:
        """Say whether a variable may come from somewhere else than the spec."""
        return (
            self.usage.is_partial
            or self._is_defined(name)
            or name in self.usage.local
            or name in self.interface.names
            or name in _PREDEFINED
            or name.startswith("_")
            or known.may_be_reserved(name)
        )


def _fields(schema: Any) -> dict[str, Any]:
    found = get(schema, "properties")
    return {k: v for k, v in found.items() if isinstance(k, str)} if isinstance(found, dict) else {}


def _cuts(name: str) -> list[int]:
    return [found.start() for found in re.finditer("_", name)]


def _has_text_keys(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(k, str) and _has_text_keys(v) for k, v in value.items())
    return not isinstance(value, list) or all(map(_has_text_keys, value))


def _alike(one: Any, other: Any) -> bool:
    """Roles convert as they read, so "3" will do for 3."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, bool) or isinstance(other, bool):
        return str(one).lower() == str(other).lower()
    return bool(one == other) or str(one) == str(other)


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _where(place: Place) -> str:
    return f"{relative(place.file)}:{place.line}"


def _shown(path: Chain) -> str:
    return ".".join(("spec", *path))
