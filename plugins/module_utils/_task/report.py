# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Changes as a module's result lists them, and as `--diff` shows them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .._rules.objects import Object
from .changes import Change

with suppress(ImportError):  # connect() reports its absence.
    import yaml


def report(changes: Sequence[Change], *, with_diff: bool) -> dict[str, Any]:
    """Return `changed`, `objects` and, if asked, `diff` for a module's result."""
    made = [change for change in changes if change.action != "unchanged"]
    result: dict[str, Any] = {"changed": bool(made)}
    if changes:
        result["objects"] = [
            {**change.ref.as_result(), "action": change.action, "patch": change.patch}
            for change in changes
        ]
    if with_diff and made:
        as_yaml = _yaml_writer()
        result["diff"] = [
            {
                "before_header": str(change.ref),
                "after_header": str(change.ref),
                "before": as_yaml(change.before),
                "after": as_yaml(change.after),
            }
            for change in made
        ]
    return result


def _yaml_writer() -> Callable[[Object], str]:
    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Any, value: str) -> Any:
        # As a block, an embedded file is compared line by line.
        style = "|" if "\n" in value else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    Dumper.add_representer(str, text)
    return lambda obj: yaml.dump(obj, Dumper=Dumper, allow_unicode=True, width=1000) if obj else ""
