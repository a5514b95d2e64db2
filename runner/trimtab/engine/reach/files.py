"""Tells the witness of each file that the play reads or looks for."""

from pathlib import Path
from typing import Any

from ansible.module_utils.common.text.converters import to_text
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.role import Role
from jinja2 import FileSystemLoader

from trimtab.engine.patching import around
from trimtab.engine.reach.witness import witness


def install() -> None:
    around(Role, "_load_role_data")(_load_role)
    around(DataLoader, "_get_file_contents")(_read_file)
    around(DataLoader, "get_real_file")(_read_file)
    around(DataLoader, "path_dwim_relative_stack")(_search)
    around(FileSystemLoader, "get_source")(_include_template)


def _load_role(original: Any, role: Any, include: Any, *args: Any, **options: Any) -> Any:
    witness.rely_on([include.get_role_path()])
    return original(role, include, *args, **options)


def _read_file(original: Any, loader: Any, *args: Any, **options: Any) -> Any:
    name = args[0] if args else options.get("file_name") or options.get("file_path")
    if name and isinstance(name, str | bytes):
        witness.reads(loader.path_dwim(to_text(name)))
    return original(loader, *args, **options)


def _search(
    original: Any, loader: Any, paths: Any, dirname: Any, source: Any, *args: Any, **options: Any
) -> Any:
    """Where a file was looked for in vain counts too, unless it then turned up in a role."""
    found = None
    try:
        found = original(loader, paths, dirname, source, *args, **options)
        return found
    finally:
        given = to_text(source or "")
        if given.startswith(("/", "~")):
            witness.reads(given)
        elif given and not (found and ".." not in given and witness.covers(found)):
            for folder in (*paths, loader.get_basedir()):
                witness.reads(f"{folder}/{dirname or ''}/{given}")
                witness.reads(f"{folder}/{given}")


def _include_template(original: Any, loader: Any, environment: Any, name: str) -> Any:
    for path in (Path(folder, *name.split("/")) for folder in loader.searchpath):
        witness.reads(str(path))
        if path.is_file():
            break
    return original(loader, environment, name)
