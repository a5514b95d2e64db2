"""The ways in which a request to the API can fail."""

import json
from typing import Self


class KubeError(Exception):
    pass


class UnreachableError(KubeError):
    """No answer came. If `sent`, the request may still have taken effect."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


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
        return cls(status, message, float(retry_after) if retry_after.isdecimal() else 0)
