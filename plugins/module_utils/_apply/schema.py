# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Check a custom resource against a CRD that is not installed yet, which the server cannot do.

This finds slips of the pen: unknown fields, wrong types, missing fields and values outside an enum.
Patterns, bounds and CEL rules are left to the server, once the CRD is there. On a host without
jsonschema, so is all but the unknown fields.
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec

from .._rules.objects import Object, dig
from .._rules.schemas import ANYTHING, EMBEDDED, faults

_SLIPS = ("type", "enum", "required")


def schema_problems(obj: Object, crd: Object) -> Iterator[str]:
    rules = _SLIPS if find_spec("jsonschema") else ()
    for version in crd["spec"]["versions"]:
        if version["name"] == obj["apiVersion"].rpartition("/")[2]:
            schema = dig(version, "schema", "openAPIV3Schema", default=ANYTHING)
            for fault in faults(obj, {**schema, EMBEDDED: True}, rules):
                if (fault.path, fault.rule) != ("status", "required"):
                    yield f"{fault.path}: {fault.demand}"
