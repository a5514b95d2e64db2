"""Parsing in C must be invisible: the same data, or the same error."""

import io

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.engine.warm.accelerators import libyaml

PIECES = [
    *("a", "b c", "1", "0x1f", "1e3", "no", "~", "2026-01-02", "http://x", "é", "=", "<<"),
    *(": ", ":", "- ", "-", ", ", ",", "\n", "\n  ", "\n ", " ", "\t", "#", " #", "\\", "\\n"),
    *("[", "]", "{", "}", "'", '"', "|", ">", "|-", "?", "&x ", "&x", "*x", "!", "!!str "),
    *("---\n", "...\n", "%", "@", "`"),
]


def outcome(parse):
    try:
        return repr(parse())
    except (yaml.YAMLError, ValueError) as error:
        return str(error)


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_is_read_as_the_python_parser_reads_it(text):
    fast = outcome(lambda: list(libyaml.safe_load_all(yaml.safe_load_all, text)))
    assert fast == outcome(lambda: list(yaml.safe_load_all(text)))


@pytest.mark.parametrize("source", [str, io.StringIO])
def test_an_ordinary_manifest_needs_no_python_parser(source):
    text = "kind: Pod\nmetadata: {name: a}\nargs: ['--url=http://x:80']\n"
    assert libyaml.safe_load(None, source(text)) == yaml.safe_load(text)
