"""Names a plugin by where its code lies, whatever name it was asked for by."""

from pathlib import Path

import ansible

_ANSIBLE = f"{Path(ansible.__file__).parent}/"


def name_at(path: str) -> str:
    """One that is in no collection, such as a role's own, has only its short name."""
    leaf = path.rpartition("/")[2].removesuffix(".py")
    if path.startswith(_ANSIBLE):
        return f"ansible.builtin.{leaf}"
    _, found, inside = path.rpartition("/ansible_collections/")
    parts = inside.split("/")
    if found and len(parts) == 5 and parts[2] == "plugins":
        return f"{parts[0]}.{parts[1]}.{leaf}"
    return leaf
