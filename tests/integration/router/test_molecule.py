"""The router role's Molecule scenario, on a sandbox of its own."""

import pytest

from support.collection import run_molecule

pytestmark = pytest.mark.slow


def test_molecule_scenario(tmp_path):
    assert "All assertions passed" in run_molecule("router", tmp_path).stdout
