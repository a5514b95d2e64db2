"""Files that hold credentials, and so are never readable by others, even for a moment."""

import os
from pathlib import Path


def write_private(path: Path, content: str | bytes) -> Path:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path
