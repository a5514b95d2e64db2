"""How much room a volume has, in bytes and in files."""

import os
from pathlib import Path


def has_room(path: Path, size: int, files: int) -> bool:
    """A small volume need only be a quarter free. One that cannot be asked has room."""
    try:
        volume = os.statvfs(path)
    except OSError:
        return True
    blocks = min(size // volume.f_frsize, volume.f_blocks // 4)
    return volume.f_bavail >= blocks and volume.f_favail >= min(files, volume.f_files // 4)
