"""The scale of a workload, and an account's token."""

from dataclasses import replace
from urllib.parse import quote

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model import objects
from trimtab.model.objects import Object
from trimtab.run.proxy.body import read_body
from trimtab.run.proxy.dry import definitions, judging
from trimtab.run.proxy.dry.applying import updated
from trimtab.run.proxy.dry.patches import merge_patched
from trimtab.run.proxy.dry.request import (
    Request,
    accepted,
    answer_with,
    check_preconditions,
    not_found,
    refused,
)
from trimtab.run.proxy.dry.schema import Schema
from trimtab.run.proxy.dry.server import BUILT_IN
from trimtab.run.proxy.dry.store import Store, now, with_metadata
from trimtab.run.proxy.dry.writes import patched
from trimtab.run.proxy.messages import Answer, json_object

_NO_TOKEN = "a-token-that-only-a-real-run-gets"
_OF_A_SCALE = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")


async def scale(store: Store, request: Request) -> Answer:
    found = await store.look(request)
    if not (current := found.current):
        raise not_found(request)
    path = await _path_of_replicas(store, request)
    if request.method == "GET":
        return answer_with(_scale_of(current, path))
    if found.is_untouched and not await judging.is_beyond_the_server(store, request):
        wanted = accepted(await store.server.rehearse(request))
    else:
        await store.server.demand_right(request)
        wanted = _written(request, _scale_of(current, path))
        check_preconditions(request, current, wanted["metadata"])
    change = count = dig(wanted, "spec", "replicas", default=0)
    if not isinstance(count, int) or count < 0:
        raise refused(422, "Invalid", "spec.replicas: must be greater than or equal to 0")
    if count != dig(current, *path):
        for key in reversed(path):
            change = {key: change}
        result = merge_patched(current, change)
        result = with_metadata(result, generation=objects.generation(current) + 1)
        result = updated(current, result, await store.schema(request) or Schema(), request.manager)
        current = store.keep(request, found, result)
    return answer_with(_scale_of(current, path))


async def token(store: Store, request: Request) -> Answer:
    """Never sent: the server issues a token that works, even for a dry run."""
    await store.server.demand_right(request)
    if not (await store.look(request)).current:
        raise not_found(request)
    store.notes[f"The run would get a token of {request}. The plan used a placeholder"] = None
    header = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": {}}
    spec = {"audiences": [], **(json_object(request.body).get("spec") or {})}
    status = {"token": _NO_TOKEN, "expirationTimestamp": now()}
    return answer_with(header | {"spec": spec, "status": status}, 201)


def _written(request: Request, current: Object) -> Object:
    if request.method == "PATCH" and not request.is_apply:
        return patched(request, current, Schema())
    if not (body := read_body(request.body, request.content_type)):
        raise refused(400, "BadRequest", "the body is no Scale")
    return judging.content_of(request, body)


def _scale_of(obj: Object, path: list[str]) -> Object:
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {key: obj["metadata"][key] for key in _OF_A_SCALE if key in obj["metadata"]},
        "spec": {"replicas": dig(obj, *path, default=0)},
        "status": {"replicas": objects.status(obj).get("replicas", 0)},
    }


async def _path_of_replicas(store: Store, request: Request) -> list[str]:
    gvk = request.resource.gvk
    if gvk.group in BUILT_IN or not await store.server.honours_dry_runs(gvk):
        return ["spec", "replicas"]
    planned = store.overlay.definition(request.resource)
    name = quote(f"{request.resource.plural}.{gvk.group}")
    crd = (planned and planned.current) or accepted(
        await store.server.get(
            None, f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
        )
    )
    version = definitions.version_of(crd, gvk.version)
    if not (path := dig(version, "subresources", "scale", "specReplicasPath")):
        raise not_found(replace(request, name=f"{request.name}/scale"))
    return str(path).strip(".").split(".")
