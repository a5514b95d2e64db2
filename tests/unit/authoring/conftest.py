import pytest

from support.scaffold import Scaffold
from trimtab.tools.check.kustomize import rendering


@pytest.fixture
def kustomized(tmp_path, kustomize):
    return Scaffold(tmp_path / "project")


@pytest.fixture
def scaffold(tmp_path, monkeypatch):
    """On a machine without kustomize, which only packaging needs."""
    monkeypatch.setattr(rendering, "_renderer", lambda: None)
    return Scaffold(tmp_path)
