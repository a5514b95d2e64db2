"""Has the server check and complete an object whose past, or whose surroundings, it does not have.

What it cannot be asked about is taken as the role wrote it, and the plan says so.
"""

import json
import secrets
import uuid
from dataclasses import replace
from typing import NamedTuple

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import diff
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model.objects import Object
from trimtab.run.proxy.body import Body, read_body
from trimtab.run.proxy.dry import definitions
from trimtab.run.proxy.dry.overlay import is_stored
from trimtab.run.proxy.dry.patches import merge_patched
from trimtab.run.proxy.dry.request import (
    JSON,
    JSON_PATCH,
    RefusedError,
    Request,
    UnplannableError,
    accepted,
    refused,
)
from trimtab.run.proxy.dry.store import Found, Store, now, with_metadata
from trimtab.run.proxy.messages import Answer

_ATTEMPTS = 5
_AUTHORED = ("labels", "annotations", "ownerReferences", "finalizers")
_JOB_LABELS = ("controller-uid", "job-name")


class Judged(NamedTuple):
    obj: Object
    unchecked: str = ""


async def is_beyond_the_server(store: Store, request: Request) -> str:
    """Say why no dry run can be made for a kind, if none can."""
    if store.overlay.definition(request.resource):
        return "its CRD is part of this plan"
    if not await store.server.honours_dry_runs(request.resource.gvk):
        return f"{request.resource.gvk.group} is served by an extension, which may ignore a dry run"
    return ""


async def as_new(store: Store, request: Request, body: Body, *, name_is_taken: bool) -> Judged:
    """`request` is a POST or an apply."""
    if store.overlay.removes_namespace(request.namespace):
        raise refused(404, "NotFound", f'namespaces "{request.namespace}" not found')
    if reason := await is_beyond_the_server(store, request):
        return await _as_written(store, request, body, None, reason)
    there, stand_in = request, {}
    if store.overlay.creates_namespace(request.namespace):
        await store.server.demand_right(request)
        there = replace(request, namespace=store.home)
        stand_in["namespace"] = store.home
        name_is_taken = bool(request.name) and not await _is_free(store, there)
    if name_is_taken:
        stand_in["name"] = f"plan-{secrets.token_hex(5)}"
        there = replace(there, name=stand_in["name"])
    sent = body.extended(stand_in) if stand_in else request.body
    name = "" if request.method == "POST" else there.name
    answer = await store.server.rehearse(replace(there, name=name, body=sent))
    if name_is_taken:  # a Job's labels, for one, repeat the name
        answer = replace(
            answer, body=answer.body.replace(there.name.encode(), request.name.encode())
        )
    if answer.ok:
        return Judged(with_metadata(answer.document, namespace=request.namespace or None))
    if reason := _is_for_lack_of_the_plan(store, answer, stand_in):
        return await _as_written(store, request, body, None, reason)
    raise RefusedError(answer)


async def as_changed(store: Store, request: Request, found: Found, body: Body) -> Judged:
    """`body` is the whole object, as a replace or a patch leaves it."""
    assert found.current
    if reason := await is_beyond_the_server(store, request):
        return await _as_written(store, request, body, found.current, reason)
    if is_stored(found.live, found.current):
        return Judged(await _over_the_stored(store, request, body))
    await store.server.demand_right(request)
    if request.subresource:
        return Judged(content_of(request, body))
    given: Object = {}
    if not _is_protobuf(request):
        _refuse_frozen(request, found.current, body.content)
        given = _given_by_the_server(request, found.current)
        body = as_body(merge_patched(body.content, _nulled(given)))
    unborn = body.extended({"resourceVersion": "", "uid": ""})
    content_type = request.content_type if _is_protobuf(request) else JSON
    creation = replace(request.carrying(unborn, content_type), method="POST")
    anew = read_body(creation.body, creation.content_type) or body
    judged = await as_new(store, creation, anew, name_is_taken=found.live is not None)
    return judged._replace(obj=merge_patched(judged.obj, given))


def as_body(obj: Object) -> Body:
    if not (body := read_body(json.dumps(obj).encode(), JSON)):
        raise refused(400, "BadRequest", "the write does not leave a well-formed object")
    return body


async def _over_the_stored(store: Store, request: Request, body: Body) -> Object:
    """Use the role's own verb, and so need no right that the run would not."""
    for _ in range(_ATTEMPTS):
        if not (live := await store.server.find(request)):
            raise UnplannableError(f"{request} was deleted while the plan was made")
        if request.method == "PUT":
            version = {"resourceVersion": live["metadata"]["resourceVersion"]}
            write = replace(request, body=body.extended(version))
        else:
            patch = json.dumps(_replacing(live, body.content)).encode()
            write = request.carrying(patch, JSON_PATCH)
        if (answer := await store.server.rehearse(write)).status != 409:
            break
    return accepted(answer)


def _replacing(live: Object, wanted: Object) -> list[Object]:
    """Whole parts are replaced, since the live object may move on before the patch arrives."""
    parts = [(f"/{key}", key, live, wanted) for key in sorted({*live, *wanted} - {"metadata"})]
    parts += [(f"/metadata/{k}", k, live["metadata"], wanted["metadata"]) for k in _AUTHORED]
    return [
        {"op": "add", "path": path, "value": has[key]}
        if key in has
        else {"op": "remove", "path": path}
        for path, key, had, has in parts
        if key in had or key in has
    ]


async def _as_written(
    store: Store, request: Request, body: Body, current: Object | None, reason: str
) -> Judged:
    await store.server.demand_right(request)
    gvk = request.resource.gvk
    obj = content_of(request, body) | {"apiVersion": gvk.api_version, "kind": gvk.kind}
    if not current:
        name = request.name or f"{body.metadata.get('generateName', '')}{secrets.token_hex(3)[:5]}"
        obj = with_metadata(obj, name=name, uid=str(uuid.uuid4()), creationTimestamp=now())
        obj = with_metadata(obj, generation=1 if "spec" in obj else None)
        if request.resource.has_status:
            obj.pop("status", None)
    obj = with_metadata(obj, namespace=request.namespace or None)
    if crd := store.overlay.definition(request.resource):
        if not crd.current:
            raise refused(404, "NotFound", "the server could not find the requested resource")
        obj, faults = definitions.admitted(obj, definitions.schema_of(crd.current, gvk.version))
        if faults:
            problems = ", ".join(f"{fault.path}: {fault.demand}" for fault in faults)
            raise refused(422, "Invalid", f"{request} is invalid: {problems}")
    elif diff(current, obj) and not await store.server.honours_dry_runs(gvk):
        store.doubts[f"{request} was not sent: {reason}"] = None
    return Judged(obj, reason)


def _is_for_lack_of_the_plan(store: Store, answer: Answer, stand_in: Object) -> str:
    """Tell a refusal that the real run would not meet."""
    message = str(answer.document.get("message"))
    lacks = "not found" in message or "was found" in message
    if answer.status in (403, 404) and lacks and not message.startswith("namespaces "):
        cause = message.rpartition("is forbidden:")[2]
        words = {word.strip('":,').rpartition("/")[2] for word in cause.split()}
        if needed := words.intersection(store.overlay.created_names()):
            return f"it needs {min(needed)}, which is part of this plan"
    if "namespace" in stand_in and answer.status in (403, 404):
        return "its namespace is part of this plan"
    clashes = "metadata.name" in message or "already allocated" in message
    return "the one that it replaces is still there" if "name" in stand_in and clashes else ""


async def _is_free(store: Store, request: Request) -> bool:
    return (await store.server.get(request, request.path)).status == 404


def _given_by_the_server(request: Request, current: Object) -> Object:
    """Return the fields that a creation fills in, and would refuse to be handed."""
    kind, spec = request.resource.gvk.group_kind, current.get("spec") or {}
    if kind == "Service" and spec.get("clusterIP") not in (None, "None"):
        return {"spec": {key: spec[key] for key in ("clusterIP", "clusterIPs") if key in spec}}
    if kind != "Job.batch" or spec.get("manualSelector") or "selector" not in spec:
        return {}
    labels = dig(spec, "template", "metadata", "labels", default={})
    own = {key: value for key, value in labels.items() if key.endswith(_JOB_LABELS)}
    return {"spec": {"selector": spec["selector"], "template": {"metadata": {"labels": own}}}}


def _nulled(fields: Object) -> Object:
    return {key: _nulled(item) if isinstance(item, dict) else None for key, item in fields.items()}


def _refuse_frozen(request: Request, current: Object, wanted: Object) -> None:
    """The server is asked about a creation, and so misses what may not change afterwards."""
    frozen: list[tuple[str, ...]] = [("roleRef", "kind"), ("roleRef", "name")]
    if request.resource.gvk.group in ("apps", "batch"):
        frozen.append(("spec", "selector"))
    if current.get("immutable") is True:
        frozen += [("data",), ("binaryData",)]
    for path in frozen:
        had, has = dig(current, *path), dig(wanted, *path)
        if had and has and has != had:
            problem = f"{'.'.join(path)}: field is immutable"
            raise refused(422, "Invalid", f"{request} is invalid: {problem}")


def content_of(request: Request, body: Body) -> Object:
    if _is_protobuf(request):
        raise UnplannableError(f"{request} came as protobuf, which only the server could read")
    return body.content


def _is_protobuf(request: Request) -> bool:
    return "protobuf" in request.content_type
