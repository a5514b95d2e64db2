# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `auth-provider` named oidc, which is the only one that kubectl still has."""

from __future__ import annotations

import base64
import json
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, urlencode

from .._rules.errors import InputError
from . import proxies
from .access import Access, basic
from .kubeconfig import Context, Fields, read_document
from .logins import Login, Proof, content
from .pools import pool_for

with suppress(ImportError):  # connect() reports their absence.
    import urllib3
    import yaml

_EARLY_SECONDS = 10
_REQUEST_SECONDS = 15
_AUTHORITY = "idp-certificate-authority"


class Oidc(Login):
    def __init__(
        self, context: Context, environment: Mapping[str, str], stored: Login, *, persist: bool
    ) -> None:
        provider = context.user["auth-provider"]
        if provider.get("name") != "oidc":
            raise InputError(
                f"the auth-provider {provider.get('name', 'with no name')} is not supported, "
                "by kubectl either; use the provider's exec plugin"
            )
        self._config: Fields = dict(provider.get("config", {}))
        for name in ("idp-issuer-url", "client-id"):
            if name not in self._config:
                raise InputError(f"the auth-provider oidc has no {name}")
        self._context, self._stored, self._persist = context, stored, persist
        self._proxies = proxies.choose("", "", environment)

    def prove(self) -> Proof:
        if self._expiry() < time.time():
            self._refresh()
        certificate = self._stored.prove().certificate
        return Proof(f"Bearer {self._config['id-token']}", certificate, self._expiry())

    def _expiry(self) -> float:
        if "id-token" not in self._config:
            return 0
        try:
            _head, claims, _signature = self._config["id-token"].split(".")
            expiry = json.loads(base64.urlsafe_b64decode(claims + "==")).get("exp", 0)
            return float(expiry) - _EARLY_SECONDS
        except (ValueError, TypeError, AttributeError):
            raise InputError("the auth-provider's id-token is not a JWT") from None

    def _refresh(self) -> None:
        config = self._config
        if "refresh-token" not in config:
            raise InputError("the auth-provider has no valid id-token, and no refresh-token")
        description = f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"
        endpoint = str(self._ask(description).get("token_endpoint"))
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        client = {"client_id": config["client-id"]}
        if "client-secret" in config:
            client["client_secret"] = config["client-secret"]
        login = basic(quote_plus(client["client_id"]), quote_plus(client.get("client_secret", "")))
        try:
            answer = self._ask(endpoint, form, Authorization=login)
        except InputError:  # Providers differ on where they want the client named.
            answer = self._ask(endpoint, form | client)
        if not isinstance(answer.get("id_token"), str):
            raise InputError(f"the auth-provider got no id_token from {endpoint}")
        renewed = {
            "id-token": answer["id_token"],
            "refresh-token": answer.get("refresh_token") or config["refresh-token"],
        }
        config.update(renewed)
        if self._persist and self._context.user_file:
            _save(self._context.user_file.resolve(), self._context.user_name, renewed)

    def _ask(self, url: str, form: Fields | None = None, **headers: str) -> Fields:
        if form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        try:
            access = Access(server=url, authority=self._authority(), proxies=self._proxies)
            with pool_for(access) as pool:
                response = pool.request_encode_url(
                    "POST" if form else "GET",
                    url,
                    body=form and urlencode(form),
                    headers=headers,
                    timeout=_REQUEST_SECONDS,
                    retries=False,
                )
            answer = json.loads(response.data) if response.status == 200 else None
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise InputError(f"the auth-provider cannot use {url}: {error}") from None
        if not isinstance(answer, dict):
            raise InputError(f"the auth-provider got {response.status} from {url}; log in again")
        return answer

    def _authority(self) -> bytes | None:
        if encoded := self._config.get(f"{_AUTHORITY}-data"):
            return base64.b64decode(encoded)
        return content(self._config, _AUTHORITY) if _AUTHORITY in self._config else None


def _save(path: Path, user: str, tokens: Mapping[str, Any]) -> None:
    try:
        document = read_document(path)
        for entry in document["users"]:
            if entry["name"] == user:
                entry["user"]["auth-provider"]["config"].update(tokens)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            yaml.safe_dump(document, file, sort_keys=False)
        Path(file.name).replace(path)
    except (OSError, LookupError, TypeError) as error:
        raise InputError(f"cannot save the auth-provider's tokens in {path}: {error}") from None
