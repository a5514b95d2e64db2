"""The folder that holds every run directory. One runner uses it at a time."""

import fcntl
import os
import shutil
import stat
from pathlib import Path

import structlog

from trimtab.errors import TrimtabError

log = structlog.get_logger(logger_name="operator")

USUAL = Path("/tmp/ansible-operator/runner")
_ALTERNATIVES = 1000


class RunRoot:
    def __init__(self, path: Path) -> None:
        """Claim `path`, or raise OSError."""
        self.path = path
        self.scratch = path / ".scratch"
        """The runs' TMPDIR. It is emptied at each start and each stop."""
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(path / ".lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(mode=0o700, exist_ok=True)
        except OSError:
            os.close(self._lock)
            raise

    async def release(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        os.close(self._lock)


def claim_root(asked: Path | None) -> RunRoot:
    try:
        return _claim_asked(asked.absolute()) if asked else _claim_first_free()
    except BlockingIOError:
        raise TrimtabError(f"--run-root: another runner is using {asked}.") from None
    except OSError as error:
        raise TrimtabError(
            f"Cannot keep run directories in {asked or USUAL}: {error}. Mount a writable volume "
            "on /tmp, or set --run-root."
        ) from None


def _claim_asked(path: Path) -> RunRoot:
    if len(path.parts) != len(USUAL.parts):
        log.warning(
            "Roles that read their kind from inventory_file need a --run-root three folders deep",
            run_root=str(path),
        )
    return RunRoot(path)


def _claim_first_free() -> RunRoot:
    # Each alternative is as deep as the usual root: some roles count the parts of its path.
    for number in range(1, _ALTERNATIVES):
        parent = USUAL.parent if number == 1 else Path(f"{USUAL.parent}-{number}")
        parent.mkdir(mode=0o700, exist_ok=True)
        if _is_trusted(parent) and _is_trusted(parent / USUAL.name):
            try:
                return RunRoot(parent / USUAL.name)
            except (BlockingIOError, PermissionError):
                continue
    raise OSError("every alternative is taken")


def _is_trusted(path: Path) -> bool:
    """In /tmp, another user may have laid a link or a folder of their own in our way."""
    try:
        found = path.lstat()
    except FileNotFoundError:
        return True
    except PermissionError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid in (0, os.geteuid())
