"""Remembers the bytecode of collections, which Ansible compiles anew in every process.

Safe because the key is the file's name and content. The code still runs afresh in each run.
"""

import marshal
from typing import Any

from ansible.utils.collection_loader import _collection_finder

from trimtab.engine.patching import require_use
from trimtab.engine.warm import memo


def install() -> None:
    # The loader calls the built-in by its bare name, so a global of that name takes its place.
    require_use(_collection_finder._AnsibleCollectionPkgLoaderBase.get_code, "compile")
    _collection_finder.compile = _compile


def _compile(source: Any, filename: str, mode: str, **options: Any) -> Any:
    key = memo.key("python", source, filename, mode, options)
    if known := memo.get(key):
        return marshal.loads(known)
    code = compile(source, filename, mode, **options)
    memo.put(key, marshal.dumps(code))
    return code
