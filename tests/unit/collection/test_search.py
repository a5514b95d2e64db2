"""The search for many strings finds what looking for each in turn would."""

import base64
import random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import search
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.secrets import MASK, Secrets


@pytest.mark.parametrize("has_automaton", [True, False])
@given(st.lists(st.text("abé", min_size=1, max_size=30), max_size=12), st.text("abé😀"))
def test_every_occurrence_is_found(has_automaton, strings, filler):
    needles, text, expected = search.Needles(), filler.join(strings), set()
    with patch.multiple(search, HAS_AUTOMATON=has_automaton, _WINDOW=16):
        for each in strings:
            needles.add(each)
            expected.update(search.occurrences(each, text))
            assert set(needles.find(text)) == expected


def test_keys_that_begin_alike_are_not_compared_with_one_another():
    needles = search.Needles()
    for number in range(500):
        needles.add(f"-----BEGIN CERTIFICATE-----{number}")
    assert max(map(len, needles._anchored.values())) == 1


def test_a_key_of_600_kb_is_masked_whole_and_line_by_line():
    key, secrets = base64.encodebytes(random.Random(0).randbytes(450_000)).decode(), Secrets()
    secrets.notice({"kind": "Secret", "stringData": {"blob": key}})
    assert secrets.mask(f"a \ud800 {key}") == f"a \ud800 {MASK}\n"
    assert secrets.mask(f"one\\n{key.splitlines()[70]}, two") == f"one\\n{MASK}, two"
