"""Spells lists of Ansible's plugins briefly."""


def full_names(collection: str, names: str) -> frozenset[str]:
    return frozenset(f"{collection}.{name}" for name in names.split())


def builtin(names: str) -> frozenset[str]:
    return full_names("ansible.builtin", names)
