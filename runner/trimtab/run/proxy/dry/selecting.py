"""Which objects a list or a watch asks for. Pure."""

import re
from collections.abc import Mapping

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.model.objects import Object, labels

_TERM = re.compile(r"([^!=,]+)(!=|==?)((?:\\.|[^,\\])*)")


def is_selected(obj: Object, query: Mapping[str, str]) -> bool:
    """Raises ValueError for a selector that is none."""
    if not Selector.parse(query.get("labelSelector", "")).matches(labels(obj)):
        return False
    return all(
        _has(obj, path.strip(), re.sub(r"\\(.)", r"\1", value)) != (sign == "!=")
        for path, sign, value in _TERM.findall(query.get("fieldSelector", ""))
    )


def _has(obj: Object, path: str, wanted: str) -> bool:
    value = dig(obj, *path.split("."))
    if value is None:
        return wanted in ("", "false", "0")
    return wanted == (str(value).lower() if isinstance(value, bool) else str(value))
