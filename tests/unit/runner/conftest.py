from dataclasses import replace

import pytest

from trimtab import Settings
from trimtab.config.watches_file import load_watches


@pytest.fixture
def watch_with(tmp_path):
    """Return a maker of watches on `Site` that differ from the defaults as told."""
    file = tmp_path / "watches.yaml"
    file.write_text(f"- {{group: my-bars.example.com, version: v1, kind: Site, role: {tmp_path}}}")
    [watch] = load_watches(Settings(watches_file=file, environment={})).watches
    return lambda **changes: replace(watch, **changes)
