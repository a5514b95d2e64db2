"""Has `yaml.safe_load` parse in C. Kubernetes tasks call it for each kubeconfig and template.

Both parsers feed the same constructor, and differ only in what they refuse and how they say so. So
text with a character that they treat differently stays with the Python parser, and so does any text
that the C parser refuses.
"""

import io
import re
from typing import Any

import yaml

from trimtab.engine.patching import around

# Anything but printable ASCII and newlines; tags and directives; `?`; a comment with no space.
_DISPUTED = re.compile(r"[^\n -~]|^%|(?:^|[\s,\[{])!|\?|[|>][-+\d]*#|:[,\[\]{}]", re.MULTILINE)


def install() -> None:
    if yaml.__with_libyaml__:
        around(yaml, "safe_load")(safe_load)
        around(yaml, "safe_load_all")(safe_load_all)


def safe_load(original: Any, stream: Any) -> Any:
    documents = _parse(stream)
    return documents[0] if documents is not None and len(documents) == 1 else original(stream)


def safe_load_all(original: Any, stream: Any) -> Any:
    documents = _parse(stream)
    return original(stream) if documents is None else (document for document in documents)


def _parse(stream: Any) -> list[Any] | None:
    # Libraries teach `SafeLoader` new types, which its twin in C does not learn.
    for table in ("yaml_constructors", "yaml_multi_constructors", "yaml_implicit_resolvers"):
        if getattr(yaml.SafeLoader, table) != getattr(yaml.CSafeLoader, table):
            return None
    try:
        text = _peek(stream)
        if text is None or _DISPUTED.search(text):
            return None
        return list(yaml.load_all(text, Loader=yaml.CSafeLoader))
    except (yaml.YAMLError, ValueError):
        return None


def _peek(stream: Any) -> str | None:
    if isinstance(stream, io.TextIOBase) and stream.seekable():
        start = stream.tell()
        try:
            return stream.read()
        finally:
            stream.seek(start)
    return "".join([stream, ""]) if isinstance(stream, str) else None
