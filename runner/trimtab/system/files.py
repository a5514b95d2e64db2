"""Files that hold credentials, and so are never readable by others, even for a moment."""

import os
import ssl
from pathlib import Path


def write_private(path: Path, content: str | bytes) -> Path:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


def present(context: ssl.SSLContext, pem: bytes) -> ssl.SSLContext:
    """Load a certificate and its key. The ssl module wants a file, and the disk may be full."""
    with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as file:
        file.write(pem)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context
