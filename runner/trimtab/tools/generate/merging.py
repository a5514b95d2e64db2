"""Brings generated fields into a schema that people edit too. Pure.

The CRD carries a record of what was generated: for each field, a digest of each keyword. A keyword
that matches its digest is ours to change. Anything else is somebody's work.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.schemas import PRESERVE
from trimtab.tools.check.documents import get, items, place_of
from trimtab.tools.check.findings import Finding, Severity
from trimtab.tools.editing.splicing import same
from trimtab.tools.generate.fields import Schema

ANNOTATION = "trimtab/generated"

Marks = dict[str, str]
"""For each keyword, its digest. `_WHOLE` and `_REQUIRED` have none."""
Record = dict[str, Marks]
"""By the path of a field, such as `spec.ports[].name`."""

_WHOLE, _REQUIRED = "field", "required"
_PARTS = ("properties", "items", "required")
_OPENNESS = ("properties", "additionalProperties", PRESERVE)
_TYPING = ("type", "x-kubernetes-int-or-string")
_CHANGE_THE_OPTION = "Change the argument specs instead."
_MAKE_AGREE = "Change the argument specs to match, or pass --force to have them win."


def read_records(text: str) -> dict[str, Record]:
    """Return the annotation's records, by version."""
    records: dict[str, Record] = {}
    for version, path, marks in re.findall(r"(?m)^(\S+) (.+): (.*)$", text):
        records.setdefault(version, {})[path] = dict(re.findall(r"([\w-]+)=?(\w*)", marks))
    return records


def write_records(records: dict[str, Record]) -> str:
    return "".join(
        f"{version} {path}: {' '.join(f'{k}={v}' if v else k for k, v in sorted(marks.items()))}\n"
        for version, record in sorted(records.items())
        for path, marks in sorted(record.items())
        if marks
    )


@dataclass
class Merge:
    before: Record
    force: bool = False
    """Whether the argument specs win over what was edited or written by hand."""
    after: Record = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def root(self, schema: Schema, spec: Schema) -> None:
        """Change a version's schema in place."""
        # Without a spec, its required fields would not be asked for.
        wanted = {"properties": {"spec": spec}, "required": ["spec"] * ("required" in spec)}
        schema.setdefault("type", "object")
        self._fields(schema, wanted, "", "")

    def _node(self, schema: Schema, wanted: Schema, path: str, rules: str) -> None:
        had, marks = self.before.get(path, {}), self.after.setdefault(path, {})
        if not schema or _WHOLE in had:
            marks[_WHOLE] = ""
        elif not self.force and not had.keys() & {*_TYPING, PRESERVE}:
            wanted = self._beside_handwork(schema, wanted, path)
        if "additionalProperties" in wanted and self._has_handwork_below(schema, path):
            wanted = {key: value for key, value in wanted.items() if key != "additionalProperties"}
        for keyword in dict.fromkeys([*wanted, *had]):
            if keyword not in (*_PARTS, _WHOLE):
                self._keyword(schema, wanted, keyword, path)
        self._fields(schema, wanted, path, rules + _rules_of(schema))
        if "items" in wanted:
            self._node(_part(schema, "items"), wanted["items"], f"{path}[]", rules)
        elif "items" in schema and _WHOLE in self.before.get(f"{path}[]", ()):
            self._drop(schema, "items", f"{path}[]", "")
        self._check_structure(schema, wanted, path)

    def _beside_handwork(self, schema: Schema, wanted: Schema, path: str) -> Schema:
        """A hand-written field keeps its type, and its way with keys that it does not list."""
        if not any(key in schema for key in (*_TYPING, PRESERVE)):
            return wanted
        is_map = "additionalProperties" in schema and "properties" in wanted
        if is_map or any(schema.get(key) != wanted.get(key) for key in _TYPING):
            if PRESERVE not in wanted:
                problem = f"{path} was written by hand with another type than its option's."
                self._report(schema, "type", "warning", f"{problem} It is kept.", _MAKE_AGREE)
            return {key: value for key, value in wanted.items() if key == "description"}
        return wanted

    def _has_handwork_below(self, schema: Schema, path: str) -> bool:
        had = self.before.get(path, {})
        if "additionalProperties" in had:
            return False
        if isinstance(fields := schema.get("properties"), dict):
            return not all(self._is_ours(each, f"{path}.{key}") for key, each in fields.items())
        return any(key in schema and key not in had for key in _OPENNESS)

    def _keyword(self, schema: Schema, wanted: Schema, keyword: str, path: str) -> None:
        digest = self.before.get(path, {}).get(keyword)
        is_untouched = keyword not in schema or _digest(schema[keyword]) == digest
        if keyword not in wanted:
            if is_untouched:
                schema.pop(keyword, None)
            return
        if is_untouched or self.force or same(schema[keyword], wanted[keyword]):
            if digest and keyword not in schema and schema:
                problem = f"The {keyword} of {path} was deleted here, and is generated again."
                self._report(schema, "type", "warning", problem, _CHANGE_THE_OPTION)
            schema[keyword] = wanted[keyword]
            self.after[path][keyword] = _digest(wanted[keyword])
        elif digest and (keyword != "description" or digest != _digest(wanted[keyword])):
            problem = f"The {keyword} of {path} was edited here, and differs from its option's."
            self._report(schema, keyword, "error", problem, _MAKE_AGREE)
        elif digest:
            self.after[path][keyword] = digest  # other words do no harm
        elif keyword != "description":
            problem = f"The {keyword} of {path} was written by hand, and differs from its option's."
            self._report(schema, keyword, "warning", f"{problem} It is kept.", _MAKE_AGREE)

    def _fields(self, schema: Schema, wanted: Schema, path: str, rules: str) -> None:
        def below(key: str) -> str:
            return f"{path}.{key}" if path else key

        required, fields = items(schema, "required"), wanted.get("properties", {})
        ours = {key for key in required if _REQUIRED in self.before.get(below(key), ())}
        needed = wanted.get("required", [])
        for key in needed:
            if key in ours or key not in required:
                self.after.setdefault(below(key), {})[_REQUIRED] = ""
        listed = [key for key in required if key in needed or key not in ours]
        if listed := [*listed, *(key for key in needed if key not in listed)]:
            schema["required"] = listed
        elif required:
            del schema["required"]

        present = _part(schema, "properties") if fields else schema.get("properties") or {}
        for key in [key for key in present if key not in fields]:
            if _WHOLE in self.before.get(below(key), ()):
                is_named = key in listed or re.search(rf"\b{re.escape(key)}\b", rules)
                self._drop(present, key, below(key), "a rule names it" if is_named else "")
                if not present and not fields:
                    del schema["properties"]
        for key, each in fields.items():
            if key not in present and below(key) in self.before:
                problem = f"{below(key)} was deleted here, and is generated again."
                self._report(schema, "properties", "warning", problem, _CHANGE_THE_OPTION)
            self._node(_part(present, key), each, below(key), rules)

    def _drop(self, parent: Schema, key: str, path: str, reason: str) -> None:
        if self.force or (not reason and self._is_ours(parent[key], path)):
            del parent[key]
            return
        reason = reason or "it holds hand-written parts"
        problem = f"{path} is no longer an option. It is kept, since {reason}."
        self._report(parent, key, "warning", problem, "Delete it, unless resources still set it.")

    def _is_ours(self, schema: Any, path: str) -> bool:
        had = self.before.get(path, {})
        if _WHOLE not in had or not isinstance(schema, dict):
            return False
        fields = schema.get("properties") or {}
        return (
            all(had.get(k) == _digest(v) for k, v in schema.items() if k not in _PARTS)
            and all(self._is_ours(each, f"{path}.{key}") for key, each in fields.items())
            and ("items" not in schema or self._is_ours(schema["items"], f"{path}[]"))
        )

    def _check_structure(self, schema: Schema, wanted: Schema, path: str) -> None:
        """An option's new type may not suit what people have added to its field."""
        kind = schema.get("type")
        stray = [
            keyword
            for keyword in schema
            if (keyword in ("properties", "additionalProperties") and kind != "object")
            or ((keyword == "items" or "-list-" in str(keyword)) and kind != "array")
            or (keyword == "additionalProperties" and "properties" in schema)
        ]
        if stray and any(key in wanted for key in _TYPING):
            problem = f"The hand-written {stray[0]} of {path} does not suit its option's type."
            self._report(schema, stray[0], "error", problem, "Delete it.")

    def _report(self, part: Schema, key: str, severity: Severity, *words: str) -> None:
        self.findings.append(Finding(place_of(part, key), severity, "generate", *words))


def _part(parent: Schema, key: str) -> Schema:
    if not isinstance(parent.get(key), dict):
        parent[key] = {}
    part: Schema = parent[key]
    return part


def _rules_of(schema: Schema) -> str:
    rules = [get(each, "rule") for each in items(schema, "x-kubernetes-validations")]
    return str([rules, schema.get("x-kubernetes-list-map-keys")])


def _digest(value: Any) -> str:
    # 1.0 is read back as 1.
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(re.sub(r"(?<=\d)\.0\b", "", text).encode()).hexdigest()[:8]
