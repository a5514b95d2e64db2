"""Results of pure, slow work, shared between runs. It is the only memory that runs share.

A key is a digest of everything that the result depends on, content included. So a hit gives what
the work would have given, an edited file is simply a miss, and no run can ask for a result without
already having its input. Runs append new entries to a journal, which the fork server reads before
it forks the next one.
"""

import contextlib
import fcntl
import hashlib
import os
import pickle
import struct
import zlib
from typing import Any

from trimtab.engine.warm.descriptors import anonymous_file

MAX_BYTES = 16 * 2**20
MAX_ENTRY_BYTES = 2**20

_HEADER = struct.Struct("<16sII?")  # key, length, checksum, and whether to unpack it early

_entries: dict[bytes, bytes] = {}
_unpacked: dict[bytes, Any] = {}
"""Unpickled by the fork server. Forking makes the copy, and a run takes it only once."""
_journal = -1


def key(*parts: object) -> bytes:
    """Digest texts, bytes, and values whose `repr` tells them apart."""
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        if not isinstance(part, bytes):
            part = str.encode(part if isinstance(part, str) else repr(part), errors="surrogatepass")
        digest.update(b"%d:" % len(part))
        digest.update(part)
    return digest.digest()


def get(key: bytes) -> bytes | None:
    return _entries.get(key)


def unpickled(key: bytes) -> Any:
    return _unpacked.pop(key) if key in _unpacked else pickle.loads(_entries[key])


def put(key: bytes, value: bytes, *, unpack_early: bool = False) -> None:
    """`unpack_early` is for the few pickles that every run needs and hardly looks at."""
    if len(value) > MAX_ENTRY_BYTES:
        return
    _entries[key] = value
    with contextlib.suppress(OSError):
        if os.fstat(_journal).st_size < MAX_BYTES:
            header = _HEADER.pack(key, len(value), zlib.crc32(value), unpack_early)
            os.write(_journal, header + value)


class MemoCollector:
    """The fork server's side: takes in what runs have learnt, and forgets the oldest of it."""

    def __init__(self) -> None:
        self._offset = 0
        self._start_journal()

    def catch_up(self) -> None:
        size = os.fstat(_journal).st_size
        while self._offset + _HEADER.size <= size:
            start = self._offset + _HEADER.size
            header = os.pread(_journal, _HEADER.size, self._offset)
            key, length, checksum, unpack_early = _HEADER.unpack(header)
            if start + length > size:
                break  # a run is still writing it
            value = os.pread(_journal, length, start)
            if zlib.crc32(value) != checksum:
                size = MAX_BYTES  # its writer was killed, and nothing after it can be trusted
                break
            _entries[key] = value
            if unpack_early:
                _unpacked[key] = pickle.loads(value)
            self._offset = start + length
        if size >= MAX_BYTES // 8:
            self._forget_oldest()
            os.close(_journal)  # runs under way keep their copy, and what they add is lost
            self._start_journal()

    def _start_journal(self) -> None:
        global _journal
        _journal = anonymous_file("memo")
        fcntl.fcntl(_journal, fcntl.F_SETFL, os.O_APPEND)
        self._offset = 0

    def _forget_oldest(self) -> None:
        excess = sum(map(len, _entries.values())) - MAX_BYTES
        while excess > 0:
            excess -= len(_entries.pop(next(iter(_entries))))
