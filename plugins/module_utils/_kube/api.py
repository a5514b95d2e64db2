# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Requests to the API server by path, each with a deadline: JSON in, and JSON or an error out."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

from .._rules.errors import ApiError, UnreachableError
from .._rules.objects import Object
from .transport import Transport

with suppress(ImportError):  # connect() reports its absence.
    import urllib3

# An apply patch is parsed as YAML, which rejects or folds these characters unless they are escaped,
# and rejects the surrogate pairs with which JSON would escape an emoji.
_NOT_RAW_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class Api:
    """One cluster. `warnings` collects, once each, what the user should hear about it."""

    def __init__(self, transport: Transport) -> None:
        self.host = transport.access.server
        self.default_namespace = transport.access.namespace or "default"
        """That of the kubeconfig's context or of the pod, as for kubectl."""
        self.warnings: dict[str, None] = {}
        self.on_object: Callable[[Any], None] = lambda _obj: None
        """Is shown the body of each request and of each answer."""
        self._transport = transport

    def close(self) -> None:
        self._transport.close()

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "",
    ) -> Object:
        """Send one request and return its JSON. Query values that are None are left out."""
        self.on_object(body)
        data = self._send(method, path, query, body, content_type, accept=accept).data
        try:
            answer: Object = json.loads(data)
        except ValueError:
            raise UnreachableError(
                f"{self.host} does not answer like a Kubernetes API server: {data[:100]!r}"
            ) from None
        self.on_object(answer)
        return answer

    def probe(self, path: str, host: str, seconds: float) -> Any:
        """Send one GET with a Host header of its own, and return the response whatever it says."""
        try:
            return self._transport.send_once(path, {"Host": host}, seconds)
        except urllib3.exceptions.HTTPError as error:
            raise UnreachableError(str(error)) from error

    @contextmanager
    def stream(self, path: str, query: Mapping[str, Any]) -> Iterator[Any]:
        """Open a response that is read as it arrives, such as a watch."""
        response = self._send("GET", path, query, stream=True)
        try:
            yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnreachableError(f"Lost the API server at {self.host}: {error}") from error
        finally:
            response.close()

    def _get_or_none(self, path: str) -> Object | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Any = None,
        content_type: str = "application/json",
        *,
        accept: str = "",
        stream: bool = False,
    ) -> Any:
        pairs = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in (query or {}).items()
            if value is not None
        }
        target = path + (f"?{urlencode(pairs)}" if pairs else "")
        headers = {} if body is None else {"Content-Type": content_type}
        if accept:
            headers["Accept"] = accept
        data = None if body is None else _encode(body)
        try:
            response = self._transport.send(method, target, headers, data, stream=stream)
            if response.status >= 300:
                raise ApiError(response.status, self._status_of(response, path))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnreachableError(
                f"Cannot reach the API server at {self.host}: {error}"
            ) from error
        # A survey of what is there also meets deprecated kinds that the user never named.
        is_survey = "PartialObjectMetadataList" in accept
        for warning in () if is_survey else response.headers.getlist("Warning"):
            text = warning.partition('"')[2].rpartition('"')[0].replace('\\"', '"')
            self.warnings[f"The API server warns: {text or warning}"] = None
        return response

    def _status_of(self, response: Any, path: str) -> Object:
        if response.status == 401:
            return {"message": f"The API server at {self.host} did not accept the credentials"}
        try:
            status = json.loads(response.data)
        except ValueError:
            status = None
        if isinstance(status, dict):
            return status
        text = response.data[:500].decode(errors="replace").strip()
        return {"message": f"{self.host} answered {response.status} for {path}: {text}"}


def _encode(body: Any) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return _NOT_RAW_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
