"""One request to the dry API, and the answers that it makes itself."""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from multidict import CIMultiDict

from trimtab.kube.discovery import Resource
from trimtab.model.footprint import Right
from trimtab.model.objects import Object
from trimtab.run.proxy.messages import Answer

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"


class Address(NamedTuple):
    """The same whichever version of the API an object is read through."""

    group: str
    plural: str
    namespace: str
    name: str


@dataclass(frozen=True)
class Request:
    method: str
    resource: Resource
    namespace: str
    name: str
    subresource: str
    query: dict[str, str]
    headers: CIMultiDict[str]
    body: bytes
    right: Right

    @property
    def address(self) -> Address:
        return Address(self.resource.gvk.group, self.resource.plural, self.namespace, self.name)

    @property
    def path(self) -> str:
        path = self.resource.path(self.namespace, self.name)
        return f"{path}/{self.subresource}" if self.subresource else path

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", JSON).partition(";")[0].strip()

    @property
    def is_apply(self) -> bool:
        return self.content_type.startswith("application/apply-patch")

    @property
    def manager(self) -> str:
        agent = self.headers.get("User-Agent", "").partition("/")[0]
        return self.query.get("fieldManager") or agent

    def carrying(self, body: bytes, content_type: str = JSON) -> Self:
        """Return the request with another body, which is no apply."""
        headers = self.headers.copy()
        headers["Content-Type"] = content_type
        query = {key: value for key, value in self.query.items() if key != "force"}
        return replace(self, headers=headers, query=query, body=body)

    def __str__(self) -> str:
        place = "/".join(filter(None, [self.namespace, self.name]))
        return f"{self.resource.gvk.kind} {place}".strip()


class RefusedError(Exception):
    """Ends a request with an answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def answer_with(document: Object, status: int = 200) -> Answer:
    return Answer(status, CIMultiDict({"Content-Type": JSON}), json.dumps(document).encode())


def accepted(answer: Answer) -> Object:
    if not answer.ok:
        raise RefusedError(answer)
    return answer.document


def refused(code: int, reason: str, message: str, **details: object) -> RefusedError:
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
    status |= {"reason": reason, "message": message, "details": details}
    return RefusedError(answer_with(status, code))


def refused_for(request: Request, code: int, reason: str, problem: str) -> RefusedError:
    """In the server's words, which roles look for."""
    group, plural, _, name = request.address
    message = f'{plural}{f".{group}" if group else ""} "{name}" {problem}'
    return refused(code, reason, message, name=name, group=group, kind=plural)


def not_found(request: Request) -> RefusedError:
    return refused_for(request, 404, "NotFound", "not found")


def check_preconditions(request: Request, current: Object, given: Object) -> None:
    for key in ("uid", "resourceVersion"):
        if given.get(key) not in (None, "", current["metadata"][key]):
            advice = "please apply your changes to the latest version and try again"
            raise refused_for(request, 409, "Conflict", f"has been modified; {advice}")


class UnplannableError(Exception):
    """The request is not sent, and the plan is incomplete."""
