"""Edits to a user's YAML change the lines that they must, and no others."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.errors import TrimtabError
from trimtab.tools.check.documents import parse_manifests
from trimtab.tools.check.findings import Place
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing
from trimtab.tools.editing.splicing import same, spliced
from trimtab.tools.editing.yaml_text import Style, dump

TRICKY = ["y", "no", "1e3", "08", "", " a", "a: b", "{{ x }}", "a\nb\n", "<no value>", "w " * 60]
TEXTS = st.sampled_from([*TRICKY, "2001-01-01", "=", "- a", "é\u2028", "a\n\n", "#", "word"])
VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers(0, 3) | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXTS.filter(len), inner, max_size=3)
    ),
    max_leaves=8,
)


def read(text):
    return parse_manifests(text, Place("file"))


@given(VALUES)
def test_kubectl_and_ansible_read_back_what_is_written(value):
    text = dump({"value": value}, Style(has_inline_lists=True))
    assert same(read(text), [{"value": value}])
    assert same(yaml.safe_load(text), {"value": value})


@settings(max_examples=200)
@given(VALUES, VALUES, st.builds(Style, st.sampled_from([2, 4]), st.booleans(), st.booleans()))
def test_any_value_can_become_any_other(old, new, style):
    text = f"# above\n{dump({'a': {'b': old}}, style)}# below\nc: 'kept'\n"
    result = spliced(text, read(text), wanted := [{"a": {"b": new}, "c": "kept"}])
    assert same(read(result), wanted), result
    assert result.startswith("# above\n")
    assert result.endswith("# below\nc: 'kept'\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: 1  # why\nb: 2\n", "a: 5  # why\nb: 2\n"),
        ("a:\n- x  # one\n# marker\n", "a:\n- x  # one\n- z\n# marker\n"),
        ("a: [x,  w]  # two\n", "a: [x,  w, z]  # two\n"),
        ("a:\n    b: 1\n# c\n", "a:\n    b: 1\n    d:\n        e: 1\n# c\n"),
        ("a:\n  # b\n  b: |\n    x\n\n  # c\n  c: 1\n", "a:\n  # b\n\n  # c\n  c: 1\n"),
        ("a:\n# marker\n", "a:\n  - x\n# marker\n"),
        ("# head\n# +kubebuilder:scaffold:watch\n", "# head\n- x\n# +kubebuilder:scaffold:watch\n"),
        ("---\n---\na: 'x\n  z'\n---\nb: {}\n", "---\n---\na: 'x\n  z'\n---\nb:\n  c: 1\n"),
    ],
)
def test_the_rest_of_the_text_stays(before, after):
    assert spliced(before, read(before), read(after)) == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_keeps_its_encoding_line_ends_mode_and_link(tmp_path, encoding):
    (file := tmp_path / "real").write_bytes("# é\r\na: 1".encode(encoding))
    file.chmod(0o640)
    (link := tmp_path / "link").symlink_to(file)
    with editing(changes := Changes(), link) as documents:
        documents[0]["b"] = 2
    changes.write()
    assert file.read_bytes() == "# é\r\na: 1\r\nb: 2\r\n".encode(encoding)
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)


def test_an_edit_that_an_alias_would_spread_is_refused(tmp_path):
    (file := tmp_path / "file").write_text("a: &x 1\nb: *x\n")
    with pytest.raises(TrimtabError, match="anchors"), editing(Changes(), file) as documents:
        documents[0]["a"] = 2


def test_a_failed_write_undoes_the_others(tmp_path):
    for name in ("edited", "deleted", "obstacle"):
        (tmp_path / name).write_text("mine")
    changes = Changes()
    changes.edit(tmp_path / "edited", "new")
    changes.delete(tmp_path / "deleted")
    changes.create(tmp_path / "new/file", "new")
    changes.create(tmp_path / "obstacle/file", "new")
    with pytest.raises(TrimtabError, match="Nothing was written"):
        changes.write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"] * 3


@pytest.mark.parametrize(
    ("text", "new", "expected"),
    [
        ("k:\n- a\n- c  # old\n", ["a", "b", "c"], "k:\n- a\n- b\n- c  # old\n"),
        ("k:\n  - c  # old\n", ["b", "c"], "k:\n  - b\n  - c  # old\n"),
        ("k:\n- a  # why\n- 'b #1'\n- c\n", ["c"], "k:\n# why\n- c\n"),
        ("k: >-  # why\n  a # b\n", "c", "# why\nk: c\n"),
        ("k: [a,  # why\n  b]  # all\n", ["b"], "# why\nk: [b]  # all\n"),
    ],
)
def test_no_comment_goes_with_a_value(text, new, expected):
    assert spliced(text, [yaml.safe_load(text)], [{"k": new}]) == expected
