import os
import pickle

import pytest

from trimtab.engine.warm import memo


@pytest.fixture
def collector(monkeypatch):
    monkeypatch.setattr(memo, "_entries", {})
    monkeypatch.setattr(memo, "MAX_BYTES", 8000)
    yield memo.MemoCollector()
    os.close(memo._journal)


def learn_in_another_process(name, value):
    memo.put(memo.key(name), value)
    del memo._entries[memo.key(name)]


def test_keys_tell_their_parts_apart():
    assert len({memo.key("ab", "c"), memo.key("a", "bc"), memo.key("abc"), memo.key("\udc80")}) == 4


def test_the_server_takes_in_what_runs_learnt_and_forgets_the_oldest(collector):
    for number in range(30):
        learn_in_another_process(number, bytes([number]) * 1000)
        collector.catch_up()
    assert memo.get(memo.key(29)) == bytes([29]) * 1000
    assert memo.get(memo.key(0)) is None
    assert sum(map(len, memo._entries.values())) <= 8000


def test_an_entry_cut_short_by_a_kill_is_never_used(collector):
    learn_in_another_process("torn", b"x" * 100)
    os.ftruncate(memo._journal, 60)
    learn_in_another_process("after it", b"y" * 100)
    collector.catch_up()
    assert memo.get(memo.key("torn")) is None
    learn_in_another_process("later", b"z")
    collector.catch_up()
    assert memo.get(memo.key("later")) == b"z"


def test_what_is_unpacked_early_is_still_a_copy_for_each_use(collector, monkeypatch):
    monkeypatch.setattr(memo, "_unpacked", {})
    key = memo.key("options")
    memo.put(key, pickle.dumps(["a"]), unpack_early=True)
    collector.catch_up()
    memo.unpickled(key).append("b")
    assert memo.unpickled(key) == ["a"]
