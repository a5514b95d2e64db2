"""Renders the templates, and writes either all of a project or none of it."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from trimtab.errors import TrimtabError
from trimtab.tools.scaffold.names import Names

_TEMPLATES = Path(__file__).parent / "templates"
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


@cache
def _environment() -> jinja2.Environment:
    # The files are full of Ansible's own {{ }}, so ours are << >>.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = _yaml_text
    return environment


def render(names: Names) -> dict[Path, str]:
    environment = _environment()
    values = vars(names) | {
        "role": names.role,
        "namespace": names.namespace,
        "release": version("trimtab"),
    }
    return {
        _destination(template, names): environment.get_template(template).render(values)
        for template in environment.list_templates(["j2"])
    }


def write(folder: Path, files: Mapping[Path, str]) -> None:
    if taken := [str(folder / path) for path in files if os.path.lexists(folder / path)]:
        raise TrimtabError(
            f"Nothing was written, because these exist: {', '.join(taken)}. Name a new folder."
        )
    try:
        with ExitStack() as undo:
            for path, text in files.items():
                _create(folder / path, text, undo)
            undo.pop_all()
    except OSError as error:
        raise TrimtabError(
            f"Nothing was written. {error.filename or folder}: {error.strerror}."
        ) from None


def _create(path: Path, text: str, undo: ExitStack) -> None:
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            undo.callback(_remove_if_empty, parent)
    with path.open("x", encoding="utf-8") as file:
        undo.callback(path.unlink)
        file.write(text)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _destination(template: str, names: Names) -> Path:
    return Path(template.removesuffix(".j2").replace("dot-", ".").replace("ROLE", names.role))


def _yaml_text(name: str) -> str:
    """Quote a valid name that YAML 1.1 would take for a boolean, null or a number."""
    return json.dumps(name) if name.lower() in _NOT_TEXT or name[0].isdigit() else name
