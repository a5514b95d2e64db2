# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Open the archive in which the action plugin sends files from the control machine.

A shipped path is the archive's path followed by the file's own, as for Python's zipimport.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

ARCHIVE = "trimtab-shipment.zip"
PATH_OPTIONS = ("src", "values_files")
NOT_FOUND = "paths_not_found"
"""The key of a failed result that tells the action plugin which paths to send."""


@contextmanager
def unpacked(params: dict[str, Any]) -> Iterator[str]:
    """Extract what was shipped, point the options at it, and yield the folder that it is in."""
    folder = ""
    with ExitStack() as cleanup:
        for paths in (params.get(option) or [] for option in PATH_OPTIONS):
            for index, path in enumerate(paths):
                parent, shipped, original = path.partition(f"/{ARCHIVE}/")
                if shipped and "://" not in path:
                    if not folder:
                        folder = cleanup.enter_context(TemporaryDirectory())
                        cleanup.enter_context(ZipFile(Path(parent, ARCHIVE))).extractall(folder)
                    paths[index] = f"{folder}/{original}"
        yield folder


def not_found(params: dict[str, Any]) -> dict[str, list[int]]:
    """Return the positions, in each option, of the paths that this host lacks."""
    positions = {
        option: [
            index
            for index, path in enumerate(params.get(option) or ())
            if "://" not in path and not os.path.exists(path)  # noqa: PTH110, as Path's may raise
        ]
        for option in PATH_OPTIONS
    }
    return {option: indexes for option, indexes in positions.items() if indexes}
