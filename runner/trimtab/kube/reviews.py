"""Asks the API server who a bearer token belongs to, and whether RBAC allows them something."""

import hashlib
import json
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from trimtab.kube.client import Client

_MEMORY = {HTTPStatus.OK: 60, HTTPStatus.UNAUTHORIZED: 5, HTTPStatus.FORBIDDEN: 5}
_MOST_REMEMBERED = 1000


class Reviewer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._remembered: dict[bytes, tuple[HTTPStatus, float]] = {}

    async def review(self, token: str, attributes: Mapping[str, Any]) -> HTTPStatus:
        """`attributes` holds `resourceAttributes` or `nonResourceAttributes`."""
        if not token:
            return HTTPStatus.UNAUTHORIZED
        question = hashlib.sha256(json.dumps([token, attributes]).encode()).digest()
        answer, expires = self._remembered.get(question, (HTTPStatus.UNAUTHORIZED, 0.0))
        if expires < time.monotonic():
            answer = await self._ask(token, attributes)
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[question] = answer, time.monotonic() + _MEMORY[answer]
        return answer

    async def _ask(self, token: str, attributes: Mapping[str, Any]) -> HTTPStatus:
        path = "/apis/authentication.k8s.io/v1/tokenreviews"
        who = (await self._client.request("POST", path, {"spec": {"token": token}}))["status"]
        if not who.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = dict(who["user"])
        spec = {"user": user.pop("username"), **user, **attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        may = (await self._client.request("POST", path, {"spec": spec}))["status"]
        return HTTPStatus.OK if may.get("allowed") else HTTPStatus.FORBIDDEN
