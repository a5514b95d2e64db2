"""Deletes and evicts objects in the overlay."""

import json
import re
from dataclasses import replace

import yaml

from trimtab.model import objects
from trimtab.model.objects import Object
from trimtab.run.proxy import protobuf
from trimtab.run.proxy.dry import judging, reads
from trimtab.run.proxy.dry.overlay import is_stored
from trimtab.run.proxy.dry.request import (
    Request,
    accepted,
    answer_with,
    check_preconditions,
    not_found,
    refused,
)
from trimtab.run.proxy.dry.store import Found, Store, now, with_metadata
from trimtab.run.proxy.messages import Answer, json_object

# Kubernetes clears these by itself.
_PASSING = re.compile(r"foregroundDeletion|orphan|([^/]*\.)?(kubernetes|k8s)\.io(/.*)?")
_OPTIONS = ("gracePeriodSeconds", "orphanDependents", "propagationPolicy")


def is_held(obj: Object) -> bool:
    return not all(map(_PASSING.fullmatch, objects.finalizers(obj)))


async def delete(store: Store, request: Request) -> Answer:
    options, found = _options(request), await store.look(request)
    if not (current := found.current):
        await store.server.demand_right(request)
        raise not_found(request)
    check_preconditions(request, current, options.get("preconditions") or {})
    if is_stored(found.live, current) and not await judging.is_beyond_the_server(store, request):
        accepted(await store.server.rehearse(_with(request, options)))
    else:
        await store.server.demand_right(request)
    if left := _remove(store, request, found, options):
        return answer_with(left)
    group, plural, _, name = request.address
    return _success(200, name=name, group=group, kind=plural, uid=objects.uid(current))


async def delete_collection(store: Store, request: Request) -> Answer:
    options = _options(request)
    if await judging.is_beyond_the_server(store, request):
        await store.server.demand_right(request)
    else:
        accepted(await store.server.rehearse(_with(request, options)))
    listing = await reads.listing(store, request)
    for obj in listing["items"]:
        namespace = obj["metadata"].get("namespace", "")
        one = replace(request, namespace=namespace, name=obj["metadata"]["name"])
        entry = store.overlay.entries.get(one.address)
        whole = reads.with_kind(request, obj)
        _remove(store, one, Found(entry.live if entry else whole, whole), options)
    return answer_with(listing)


async def evict(store: Store, request: Request) -> Answer:
    found = await store.look(request)
    if not found.current:
        raise not_found(request)
    options = json_object(request.body).get("deleteOptions") or {}
    options = {"dryRun": options.get("dryRun") or "dryRun" in request.query}
    if is_stored(found.live, found.current):
        metadata = {"name": request.name, "namespace": request.namespace}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        body = json.dumps(eviction | {"deleteOptions": {"dryRun": ["All"]}}).encode()
        accepted(await store.server.rehearse(request.carrying(body)))
    else:
        await store.server.demand_right(request)
    _remove(store, replace(request, subresource=""), found, options)
    return _success(201)


def _remove(store: Store, request: Request, found: Found, options: Object) -> Object | None:
    """Return the object, if a finalizer keeps it."""
    assert found.current
    current, is_meant = found.current, not options.get("dryRun")
    if is_held(current):
        if is_meant and not objects.is_deleting(current):
            going = with_metadata(current, deletionTimestamp=now())
            return store.keep(replace(request, query={}), found, going)
        return current
    if is_meant:
        orphans = str(options.get("orphanDependents")).lower() == "true"
        if not (orphans or options.get("propagationPolicy") == "Orphan"):
            store.overlay.collected.add(objects.uid(current))
        store.remove(request, found)
    return None


def _options(request: Request) -> Object:
    """As for the server, the query counts only if there is no body."""
    if not request.body:
        return {key: request.query[key] for key in (*_OPTIONS, "dryRun") if key in request.query}
    try:
        if "protobuf" in request.content_type:
            return protobuf.read_delete_options(request.body)
        return dict(json_object(request.body) or yaml.safe_load(request.body) or {})
    except (ValueError, TypeError, yaml.YAMLError):
        raise refused(400, "BadRequest", "the body holds no DeleteOptions") from None


def _with(request: Request, options: Object) -> Request:
    """The preconditions are about the overlay's object, and have been checked."""
    policy = {key: options[key] for key in ("propagationPolicy",) if options.get(key)}
    return request.carrying(json.dumps(policy).encode())


def _success(code: int, **details: str) -> Answer:
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
    return answer_with(status | {"details": details}, code)
