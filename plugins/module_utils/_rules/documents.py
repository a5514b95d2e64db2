# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the bytes of a YAML or JSON file into documents, however an editor saved them.

They mean what they mean to kubectl. No message quotes a value, since it may be a secret.
"""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import limits
from .errors import InputError, InputWarning
from .scalars import as_json_number
from .text import as_text, line_of
from .yaml_reader import Reader, UnreadableError

with suppress(ImportError):  # connect() reports its absence.
    import yaml

_SLIPS = (
    (r"^ *\t", "indent with plain spaces"),
    (r"\xa0", "replace the non-breaking space with a plain one"),
    (r"\{[{%]", "files are not templates, so render it with the template lookup into definition"),
    (r"^```", "remove the Markdown fence"),
    (r"^\s*//", "comments start with #, and JSON has none"),
)
# Without libyaml, PyYAML quotes what it found.
_QUOTED_FIND = re.compile(r"""(?:(?<=found)|(?<=handle)|(?<=character)) ['"].*['"]""")
_SPACE = re.compile(r"\s*")


def read(path: Path) -> str:
    """Return a file's text, without taking more than the limit into memory."""
    try:
        with path.open("rb") as file:
            return decode(file.read(limits.FILE_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def decode(data: bytes, source: str) -> str:
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"{source}: {limits.FILE_TOO_LARGE}")
    try:
        return as_text(data)
    except UnicodeDecodeError as error:
        line = line_of(error)
        raise InputError(f"{source}, line {line}: not valid Unicode; save it as UTF-8") from None


def parse(
    text: str, source: str, *, object_bytes: int = limits.OBJECT_BYTES
) -> Iterator[tuple[str, Any]]:
    """Yield each document that is not empty, after words that say where it is.

    Reading stops early at an object that is plainly larger than `object_bytes`.
    """
    if len(text) > limits.FILE_BYTES:
        raise InputError(f"{source}: {limits.FILE_TOO_LARGE}")
    if "\ufeff" in text:  # Files that were joined end to end have one at the start of each.
        text = re.sub("(?m)^\ufeff+", "", text)
    text = text.rstrip("\x1a")
    if (values := _json_values(text, source)) is None:
        yield from _yaml_documents(text, source, object_bytes)
    else:
        for number, value in enumerate(values, 1):
            yield f"{source}, document {number}", value


def _yaml_documents(text: str, source: str, object_bytes: int) -> Iterator[tuple[str, Any]]:
    # kubectl cuts a file into documents line by line, and ends each line.
    text = text.replace("\n---#", "\n--- #") + ("" if text.endswith(("\n", "\r")) else "\n")
    number = 1

    def place(mark: Any) -> str:
        within = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        return f"{source}, document {number}{within}"

    def on_repeat(key: str, is_top: bool, mark: Any) -> None:
        _repeated(place(mark), key, is_top=is_top)

    try:
        for line, document in Reader(text, on_repeat, object_bytes).documents():
            if document is not None:
                yield f"{source}, document {number}, line {line}", document
                number += 1
    except UnreadableError as error:
        raise InputError(f"{place(error.mark)}: {error}") from None
    except yaml.MarkedYAMLError as error:
        # Not str(error), which quotes the line.
        mark = error.problem_mark
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit too.
            raise InputError(f"{place(mark)}: {limits.TOO_DEEP}") from None
        problem = _QUOTED_FIND.sub("", ", ".join(filter(None, (error.context, error.problem))))
        raise InputError(f"{place(mark)}: not valid YAML: {problem}{_hint(text, mark)}") from None
    except (yaml.reader.ReaderError, UnicodeError) as error:
        reason = getattr(error, "reason", "")
        raise InputError(f"{place(None)}: not valid YAML: {reason}") from None


def _repeated(place: str, key: str, *, is_top: bool) -> None:
    # kubectl would drop the first of two objects without a word, and a set would then prune it.
    if is_top and key in ("kind", "metadata"):
        raise InputError(f"{place}: the key {key} is given twice; is a --- missing?")
    message = f"{place}: the key {key} is given twice, and only the last counts"
    warnings.warn(message, InputWarning, stacklevel=1)


def _hint(text: str, mark: Any) -> str:
    # A parser often stumbles one line after the slip.
    lines = "\n".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
    return next((f"; {hint}" for slip, hint in _SLIPS if re.search(slip, lines, re.MULTILINE)), "")


def _json_values(text: str, source: str) -> list[Any] | None:
    """Read JSON as such, since YAML differs on tabs and escapes. Return None for anything else."""
    repeats: list[tuple[str, dict[str, Any]]] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            repeats.extend((key, result) for key, value in pairs if result[key] != value)
        return result

    def not_json(constant: str) -> None:
        raise ValueError(constant)

    decoder = json.JSONDecoder(
        object_pairs_hook=mapping,
        parse_int=lambda digits: as_json_number(int(digits)),
        parse_float=lambda digits: as_json_number(float(digits)),
        parse_constant=not_json,
    )
    values, end = [], 0
    while (start := _after_space(text, end)) < len(text):
        if text[start] not in "{[":
            return None
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, OverflowError, RecursionError):
            return None
        values.append(value)
        if limits.is_too_deep(value):
            raise InputError(f"{source}, document {len(values)}: {limits.TOO_DEEP}")
    for key, holder in repeats:
        _repeated(source, key, is_top=any(holder is value for value in values))
    return values


def _after_space(text: str, position: int) -> int:
    return found.end() if (found := _SPACE.match(text, position)) else position
