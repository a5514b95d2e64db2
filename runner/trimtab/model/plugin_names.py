"""Spells lists of Ansible's plugins briefly, and looks names up in them."""

from collections.abc import Set


def full_names(collection: str, names: str) -> frozenset[str]:
    return frozenset(f"{collection}.{name}" for name in names.split())


def builtin(names: str) -> frozenset[str]:
    return full_names("ansible.builtin", names)


def is_listed(name: str, names: Set[str]) -> bool:
    """`collection.*` stands for all of a collection's."""
    return name in names or f"{name.rpartition('.')[0]}.*" in names
