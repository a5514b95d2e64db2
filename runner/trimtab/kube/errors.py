"""The ways in which a request to the API can fail."""

import json
from typing import Self

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.retry import asked_delay


class KubeError(Exception):
    pass


class UnreachableError(KubeError):
    """No answer came. If `sent`, the request may still have taken effect."""

    def __init__(self, message: str, *, sent: bool, dropped: bool = False) -> None:
        super().__init__(message)
        self.sent = sent
        self.dropped = dropped
        """Whether the connection was reset or closed, as opposed to refused or silent."""


class FencedError(KubeError):
    """The write was not sent, because this replica may no longer act for the resource."""


class ApiError(KubeError):
    """The server refused. For RBAC, its message names the user, the verb and the resource."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @classmethod
    def from_response(cls, status: int, body: bytes, retry_after: str = "") -> Self:
        try:
            message = str(json.loads(body)["message"])
        except (ValueError, KeyError, TypeError):
            message = f"HTTP {status}: {body[:200].decode(errors='replace').strip()}"
        return cls(status, message, asked_delay(status, retry_after) or 0)
