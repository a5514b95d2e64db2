"""Renders the templates: `project` for `init`, `kind` for `add`, and `parts` that go by layout."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from trimtab.config.schema import WatchEntry
from trimtab.tools.check import documents
from trimtab.tools.check.findings import Place
from trimtab.tools.check.interface import Declaration, Interface
from trimtab.tools.check.usage import Usage
from trimtab.tools.editing.changes import Changes
from trimtab.tools.generate.project import write_schema
from trimtab.tools.scaffold.names import Names

_TEMPLATES = Path(__file__).parent / "templates"
_CRD = Path("config/crd.yaml")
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
    environment.globals["release"] = version("trimtab")
    return environment


def render(names: Names) -> dict[Path, str]:
    files, draft = fill_folder("project", names), Changes()
    draft.put(_CRD, fill("parts/crd.yaml", names, is_open=False))
    watch = WatchEntry(group=names.group, version=names.version, kind=names.kind)
    write_schema(draft, _CRD, watch, declared_in(files, names), Usage())
    return dict(sorted({**files, _CRD: draft.text_of(_CRD)}.items()))


def write(folder: Path, files: Mapping[Path, str]) -> None:
    changes = Changes()
    for path, text in files.items():
        changes.create(folder / path, text)
    changes.write("Name a new folder.")


def fill(template: str, names: Names, **more: object) -> str:
    values = vars(names) | {"namespace": names.namespace} | more
    return _environment().get_template(f"{template}.j2").render(values)


def fill_folder(folder: str, names: Names, **more: object) -> dict[Path, str]:
    templates = [each.removesuffix(".j2") for each in _environment().list_templates(["j2"])]
    return {
        _destination(each, names).relative_to(folder): fill(each, names, **more)
        for each in templates
        if each.startswith(f"{folder}/")
    }


def declared_in(files: Mapping[Path, str], names: Names) -> Interface:
    """Return the input of a role that is not written yet."""
    file, interface = Path("roles", names.role, "meta/argument_specs.yml"), Interface()
    (content,) = documents.parse(files[file], Place(file))
    interface.declare(Declaration(content["argument_specs"]["main"], set()))
    return interface


def _destination(template: str, names: Names) -> Path:
    return Path(template.replace("dot-", ".").replace("ROLE", names.role))


def _yaml_text(name: str) -> str:
    """Quote a valid name that YAML 1.1 would take for a boolean, null or a number."""
    return json.dumps(name) if name.lower() in _NOT_TEXT or name[0].isdigit() else name
