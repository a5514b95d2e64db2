# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a user's proof of identity comes from, and how it is renewed."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from .._rules.errors import InputError
from .._rules.text import as_text
from .access import basic
from .kubeconfig import Fields

_REREAD_SECONDS = 10


@dataclass(frozen=True)
class Proof:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    expires: float = math.inf


class Login(ABC):
    is_costly = True
    """Whether proof takes another program or server, and so is not to be asked for often."""

    @abstractmethod
    def prove(self) -> Proof:
        """Return fresh proof, or raise InputError. This may block, for a bounded time."""

    def stop(self) -> None:  # noqa: B027 - most have nothing to stop
        """Cut short a `prove` in another thread."""


class Stored(Login):
    """A token, password or certificate, in the kubeconfig or in files that may be replaced."""

    is_costly = False

    def __init__(self, user: Fields) -> None:
        self._user = user
        self._token: str = user.get("token", "").strip()

    def prove(self) -> Proof:
        user, certificate = self._user, b""
        if "tokenFile" in user:
            self._reread_token()
        if has(user, "client-certificate"):
            pair = (content(user, "client-certificate"), content(user, "client-key"))
            certificate = b"\n".join(pair)
        authorization = f"Bearer {self._token}" if self._token else ""
        if "username" in user:
            authorization = basic(user["username"], user.get("password", ""))
        has_files = any(isinstance(value, Path) for value in user.values())
        expires = time.time() + _REREAD_SECONDS if has_files else math.inf
        return Proof(authorization, certificate, expires)

    def _reread_token(self) -> None:
        """The file beats `token`. One caught in the middle of a rewrite changes nothing."""
        try:
            found = as_text(content(self._user, "tokenFile"), "replace").strip()
            if not found:
                raise InputError(f"the tokenFile {self._user['tokenFile']} is empty")
            self._token = found
        except InputError:
            if not self._token:
                raise


def has(fields: Fields, name: str) -> bool:
    return name in fields or f"{name}-data" in fields


def content(fields: Fields, name: str) -> bytes:
    """Return what is given either as the file `name` or as `name-data`."""
    if name in fields and f"{name}-data" in fields:
        raise InputError(f"{name} and {name}-data are both set; remove one")
    if not has(fields, name):
        raise InputError(f"{name} or {name}-data is missing")
    try:
        return fields.get(f"{name}-data") or Path(fields[name]).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the {name} {fields[name]}: {error.strerror}") from None
