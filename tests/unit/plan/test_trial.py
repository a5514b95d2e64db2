"""A filter that a plan tries may compute and read, and is stopped before any effect."""

import subprocess

import pytest

from trimtab.engine.reach.trial import tried


def refuse():
    raise PermissionError("refused")


def test_it_may_compute_and_read(tmp_path):
    (file := tmp_path / "file").write_text("text")
    assert tried(lambda: file.read_text().upper(), refuse) == "TEXT"


@pytest.mark.parametrize(
    "effect",
    [
        lambda path: path.write_text("text"),
        lambda path: path.mkdir(),
        lambda path: subprocess.run(["touch", path], check=True),
        lambda path: (path.touch() for _ in "a"),
    ],
)
def test_an_effect_never_happens(effect, tmp_path):
    with pytest.raises(PermissionError, match="refused"):
        tried(lambda: effect(tmp_path / "trace"), refuse)
    assert not list(tmp_path.iterdir())
    (tmp_path / "afterwards").touch()
