"""Finds the role or playbook that a watch names, in the places where ansible-operator looks."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from trimtab.engine.interface import Playbook, Role

_DEFAULT_COLLECTIONS = ("/usr/share/ansible/collections", "~/.ansible/collections")


def find_playbook(name: str) -> Playbook:
    path = Path(name).absolute()
    if not path.is_file():
        raise ValueError(
            f"there is no file {path}. A relative path starts at the working directory"
        )
    return Playbook(path)


def find_role(name: str, environment: Mapping[str, str]) -> Role:
    candidates = list(dict.fromkeys(path.absolute() for path in _candidates(name, environment)))
    for path in candidates:
        if path.is_dir():
            return Role(path)
    raise ValueError(
        f"there is no role {name!r}. Looked for {', '.join(map(str, candidates))}. "
        "Start the runner in the project's folder, or set --ansible-roles-path"
    )


def _candidates(name: str, environment: Mapping[str, str]) -> Iterator[Path]:
    in_collection = None
    if len(parts := name.split(".")) == 3 and "/" not in name:
        in_collection = Path("ansible_collections", parts[0], parts[1], "roles", parts[2])
        for root in _paths(environment, "ANSIBLE_COLLECTIONS_PATH") or _DEFAULT_COLLECTIONS:
            yield Path(root).expanduser() / in_collection
    for root in _paths(environment, "ANSIBLE_ROLES_PATH"):
        yield Path(root, name)
        yield Path(root, "roles", name)
    yield Path("roles", name)
    yield Path(name)
    if in_collection:  # installed by pip
        yield from (path for root in sys.path if (path := root / in_collection).is_dir())


def _paths(environment: Mapping[str, str], variable: str) -> list[str]:
    return list(filter(None, environment.get(variable, "").split(os.pathsep)))
