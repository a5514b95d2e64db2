"""The router role's Molecule scenario, on a sandbox of its own."""

from support.collection import run_molecule


def test_molecule_scenario(tmp_path):
    assert "All assertions passed" in run_molecule("router", tmp_path).stdout
