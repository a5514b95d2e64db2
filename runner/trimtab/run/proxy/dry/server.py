"""The one way from a plan to the API server. Only reads and dry runs pass."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from urllib.parse import quote, urlencode

import aiohttp
from multidict import CIMultiDict

from trimtab.kube.route import Call
from trimtab.model.objects import GVK, Object
from trimtab.run.proxy.dry.request import JSON, Request, accepted, refused
from trimtab.run.proxy.messages import Answer, end_to_end

Exchange = AbstractAsyncContextManager[aiohttp.ClientResponse]

READS = ("GET", "HEAD", "OPTIONS")
REVIEWS = ("authentication.k8s.io", "authorization.k8s.io")
BUILT_IN = {
    *("", "apps", "autoscaling", "batch", "policy", *REVIEWS),
    *(
        f"{name}.k8s.io"
        for name in (
            *("admissionregistration", "apiextensions", "apiregistration", "certificates"),
            *("coordination", "discovery", "events", "flowcontrol.apiserver", "networking"),
            *("node", "rbac.authorization", "resource", "scheduling", "storage"),
        )
    ),
}
_OF_CRDS = "Kubernetes CRD Swagger"


class Server:
    def __init__(self, exchange: Callable[[Call], Exchange]) -> None:
        self._exchange = exchange
        self._documents: dict[str, Object] = {}
        self._honours: dict[str, bool] = {}

    def open(self, call: Call) -> Exchange:
        if call.method not in READS:
            raise ValueError(f"{call.method} is no read")
        return self._exchange(call)

    async def read(self, call: Call) -> Answer:
        return await _whole(self.open(call))

    async def get(
        self, request: Request | None, path: str, query: Mapping[str, str] = {}, accept: str = JSON
    ) -> Answer:
        """Read as whoever made `request`."""
        headers = headers_of(request, accept=accept)
        return await self.read(Call("GET", with_query(path, query), headers=headers))

    async def find(self, request: Request) -> Object | None:
        answer = await self.get(request, replace(request, subresource="").path)
        return None if answer.status == 404 else accepted(answer)

    async def rehearse(self, request: Request) -> Answer:
        """Send a write as a dry run. Its URL is made anew, so nothing in it goes unread."""
        if not await self.honours_dry_runs(request.resource.gvk):
            raise ValueError(f"{request.resource.gvk} may take a dry run for a write")
        body, content_type = request.body, request.content_type
        if request.method == "DELETE":  # with a body, the server does not look at the query
            options = json.loads(body or b"{}") | {"dryRun": ["All"]}
            body, content_type = json.dumps(options).encode(), JSON
        headers = headers_of(request, content_type=content_type)
        target = with_query(request.path, request.query | {"dryRun": "All"})
        return await _whole(
            self._exchange(Call(request.method, target, headers=headers, body=body))
        )

    async def demand_right(self, request: Request) -> None:
        """For a write that the server does not get as it was made."""
        verb, group, resource, namespace = request.right
        attributes = {"verb": verb, "group": group, "namespace": namespace, "name": request.name}
        attributes |= {"resource": request.resource.plural, "subresource": request.subresource}
        call = Call(
            "POST",
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            headers=headers_of(request),
            body=json.dumps({"spec": {"resourceAttributes": attributes}}).encode(),
        )
        if not accepted(await _whole(self._exchange(call)))["status"].get("allowed"):
            place = f' in the namespace "{namespace}"' if namespace else ""
            problem = f'cannot {verb} resource "{resource}" in API group "{group}"{place}'
            raise refused(403, "Forbidden", f"{request} is forbidden: this account {problem}")

    async def honours_dry_runs(self, gvk: GVK) -> bool:
        """The API server does. Another server behind it is free to ignore the parameter."""
        if gvk.group in BUILT_IN:
            return True
        if gvk.api_version not in self._honours:
            path = f"/apis/apiregistration.k8s.io/v1/apiservices/{gvk.version}.{gvk.group}"
            if (answer := await self.get(None, quote(path))).ok:
                is_local = not answer.document["spec"].get("service")
            else:
                is_local = (await self.openapi(gvk)).get("info", {}).get("title") == _OF_CRDS
            self._honours[gvk.api_version] = is_local
        return self._honours[gvk.api_version]

    async def openapi(self, gvk: GVK) -> Object:
        """Return the document of a kind's group, which is empty if none is published."""
        path = quote(f"/openapi/v3/{'apis' if gvk.group else 'api'}/{gvk.api_version}")
        if path not in self._documents:
            answer = await self.get(None, path)
            self._documents[path] = answer.document if answer.ok else {}
        return self._documents[path]


def with_query(path: str, query: Mapping[str, str]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def headers_of(
    request: Request | None, accept: str = JSON, content_type: str = JSON
) -> CIMultiDict[str]:
    given = request.headers.items() if request else ()
    who = [each for each in given if each[0].lower().startswith(("impersonate-", "user-agent"))]
    return CIMultiDict([*who, ("Accept", accept), ("Content-Type", content_type)])


async def _whole(exchange: Exchange) -> Answer:
    async with exchange as response:
        return Answer(response.status, end_to_end(response.headers), await response.read())
