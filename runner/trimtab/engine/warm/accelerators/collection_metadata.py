"""Remembers each collection's parsed `runtime.yml`. Ansible's own has nearly 10,000 lines.

Safe because the key is the file's content, and each run gets a copy of its own.
"""

import pickle
from pathlib import Path
from typing import Any

import ansible
from ansible.utils.collection_loader import _collection_finder

from trimtab.engine.patching import around
from trimtab.engine.warm import memo

_BUILTIN = Path(ansible.__file__).with_name("config") / "ansible_builtin_runtime.yml"

_inherited: dict[bytes, Any] = {}
"""Parsed in the fork server. Forking makes the copy, and a run takes it only once."""


def install() -> None:
    content = _BUILTIN.read_bytes()
    parsed = _collection_finder._meta_yml_to_dict(content, ("ansible.builtin", "runtime.yml"))
    _inherited[content] = parsed
    around(_collection_finder, "_meta_yml_to_dict")(_parse)


def _parse(original: Any, content: bytes, content_id: object) -> Any:
    if content in _inherited:
        return _inherited.pop(content)
    key = memo.key("runtime.yml", content)
    if known := memo.get(key):
        return pickle.loads(known)
    parsed = original(content, content_id)
    memo.put(key, pickle.dumps(parsed))
    return parsed
