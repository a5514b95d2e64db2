"""Creates, replaces and patches objects in the overlay."""

import json
from dataclasses import replace
from typing import Any

import jsonpatch

from ansible_collections.trimtab.k8s.plugins.module_utils._apply.fields import holdings
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model import objects
from trimtab.model.objects import Object
from trimtab.run.proxy.body import Body, read_body
from trimtab.run.proxy.dry import applying, judging
from trimtab.run.proxy.dry.deletions import is_held
from trimtab.run.proxy.dry.patches import merge_patched, strategically_patched
from trimtab.run.proxy.dry.request import (
    JSON_PATCH,
    Request,
    UnplannableError,
    accepted,
    answer_with,
    check_preconditions,
    not_found,
    refused,
    refused_for,
)
from trimtab.run.proxy.dry.schema import Schema
from trimtab.run.proxy.dry.store import Found, Store, with_metadata
from trimtab.run.proxy.messages import Answer

_ATTEMPTS = 5
_LASTING = ("uid", "creationTimestamp", "deletionTimestamp", "resourceVersion", "generation")
_STRATEGIC, _MERGE = "application/strategic-merge-patch+json", "application/merge-patch+json"


async def create(store: Store, request: Request) -> Answer:
    body = _body(request)
    request = replace(request, name=str(body.metadata.get("name") or ""))
    # A mere creation takes no right to read.
    may_be_gone = request.address in store.overlay.entries or store.overlay.collected
    found = await store.look(request) if request.name and may_be_gone else Found(None, None)
    if found.current:
        raise refused_for(request, 409, "AlreadyExists", "already exists")
    return await _create(store, request, found, body)


async def update(store: Store, request: Request) -> Answer:
    """A replace or a patch, of an object or of its status."""
    found = await store.look(request)
    if not found.current and request.is_apply and not request.subresource:
        return await _create(store, request, found, _body(request))
    if found.is_untouched and not await judging.is_beyond_the_server(store, request):
        return await _first(store, request, found)
    if not found.current:
        raise not_found(request)
    return await _further(store, request, found, found.current)


def patched(request: Request, current: Object, schema: Schema | None) -> Object:
    """Apply a patch of any type but an apply."""
    try:
        patch: Any = json.loads(request.body)
        if request.content_type == JSON_PATCH:
            return dict(jsonpatch.apply_patch(current, patch))
        if request.content_type == _MERGE:
            return dict(merge_patched(current, patch))
        if request.content_type == _STRATEGIC and schema:
            return strategically_patched(current, patch, schema)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
        raise refused(422, "Invalid", f"the JSON patch does not fit {request}") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise refused(400, "BadRequest", f"the patch of {request} is malformed") from None
    problem = f"the body of the request was in an unknown format: {request.content_type}"
    raise refused(415, "UnsupportedMediaType", problem)


async def _create(store: Store, request: Request, found: Found, body: Body) -> Answer:
    obj, unchecked = await judging.as_new(store, request, body, name_is_taken=bool(found.live))
    if "managedFields" not in obj["metadata"] and unchecked:
        empty: Object = {"metadata": {}}
        schema = await store.schema(request) or Schema()
        if request.is_apply:
            recorded, _ = applying.applied(empty, body.content, schema, request.manager)
        else:
            recorded = applying.updated(empty, obj, schema, request.manager)
        obj = with_metadata(obj, managedFields=_managed(recorded))
    return answer_with(store.keep(request, found, obj, unchecked), 201)


async def _first(store: Store, request: Request, found: Found) -> Answer:
    """The server has the object as the run sees it, and so does all the work."""
    for _ in range(_ATTEMPTS):
        answer = await store.server.rehearse(request)
        result = accepted(answer)
        # A dry run leaves the version as it was. With another, someone has written meanwhile.
        if _version(result) == _version(found.live) or answer.status == 201:
            return _kept(store, request, found, result, answer)
        found = await store.look(request)
        if _version(result) == _version(found.live):
            return _kept(store, request, found, result, answer)
    raise UnplannableError(f"{request} changes faster than it can be compared")


async def _further(store: Store, request: Request, found: Found, current: Object) -> Answer:
    needs_schema = not request.subresource or request.is_apply or request.content_type == _STRATEGIC
    schema = await store.schema(request) if needs_schema else None
    if request.method == "PUT":
        body = _body(request)
    elif request.is_apply:
        body = judging.as_body(_applied(request, current, schema))
    else:
        is_custom = not await store.takes_strategic_patches(request)
        body = judging.as_body(patched(request, current, None if is_custom else schema))
    check_preconditions(request, current, body.metadata)
    judged, unchecked = await judging.as_changed(store, request, found, body)
    if request.subresource:
        result = _with_status(current, judged)
    else:
        result = _carried_over(request, current, judged)
        result = with_metadata(result, managedFields=_managed(body.content) or _managed(current))
        if schema and not request.is_apply:
            before = with_metadata(current, managedFields=_managed(result))
            result = applying.updated(before, result, schema, request.manager)
    if _gist(result) == _gist(current):
        result = current
    return _kept(store, request, found, result, answer_with({}), unchecked)


def _kept(
    store: Store, request: Request, found: Found, result: Object, like: Answer, unchecked: str = ""
) -> Answer:
    was_held = found.current and objects.is_deleting(found.current) and is_held(found.current)
    if was_held and not is_held(result) and "dryRun" not in request.query:
        store.remove(request, found)
    else:
        result = store.keep(request, found, result, unchecked)
    return replace(like, body=json.dumps(result).encode())


def _applied(request: Request, current: Object, schema: Schema | None) -> Object:
    if not schema:
        raise UnplannableError(f"{request} cannot be applied again: its kind has no schema")
    if not request.query.get("fieldManager"):
        raise refused(422, "Invalid", "fieldManager: Required value: is required for apply patch")
    manifest = _body(request).content
    if request.subresource:
        manifest = _with_status({"metadata": {}}, manifest)
    elif request.resource.has_status:
        manifest = _with_status(manifest, {})
    manager = f"{request.manager} {request.subresource}".strip()
    result, conflicts = applying.applied(current, manifest, schema, manager)
    if conflicts and request.query.get("force", "").lower() not in ("true", "1"):
        causes = [
            {"reason": "FieldManagerConflict", "message": f'conflict with "{who}"', "field": field}
            for who, field in conflicts
        ]
        listed = "\n".join(f"{each['message']}: {each['field']}" for each in causes)
        count = f"{len(causes)} conflict{'s' * (len(causes) > 1)}"
        raise refused(409, "Conflict", f"Apply failed with {count}: {listed}", causes=causes)
    return result


def _carried_over(request: Request, current: Object, judged: Object) -> Object:
    """The server has judged it as a creation, or as a change of the live object."""
    result = with_metadata(judged, **{key: current["metadata"].get(key) for key in _LASTING})
    if request.resource.has_status:
        result = _with_status(result, current)
    counted = [{k: v for k, v in each.items() if k != "metadata"} for each in (current, result)]
    if objects.generation(current) and counted[0] != counted[1]:
        result = with_metadata(result, generation=objects.generation(current) + 1)
    return result


def _gist(obj: Object) -> tuple[Object, set[object]]:
    """What must differ for a write to give a new version."""
    held: set[object] = {(each.manager, each.paths) for each in holdings(obj) if each.is_applied}
    return with_metadata(obj, managedFields=None), held | {each.manager for each in holdings(obj)}


def _with_status(obj: Object, source: Object) -> Object:
    rest = {key: value for key, value in obj.items() if key != "status"}
    return rest | ({"status": source["status"]} if "status" in source else {})


def _managed(obj: Any) -> Any:
    return dig(obj, "metadata", "managedFields")


def _version(obj: Object | None) -> object:
    return dig(obj, "metadata", "resourceVersion")


def _body(request: Request) -> Body:
    if not (body := read_body(request.body, request.content_type)):
        raise refused(400, "BadRequest", f"the body for {request} is no well-formed object")
    return body
