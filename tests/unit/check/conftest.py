import pytest

from support.scaffold import Scaffold


@pytest.fixture
def scaffold(tmp_path, kustomize):
    return Scaffold(tmp_path)
