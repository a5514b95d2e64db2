"""Gets and lists, with the overlay laid over the server's answer, in each form that clients ask."""

from dataclasses import replace

from trimtab.model.objects import Object
from trimtab.run.proxy.dry.overlay import is_planned
from trimtab.run.proxy.dry.request import Request, accepted, answer_with, not_found, refused
from trimtab.run.proxy.dry.selecting import is_selected
from trimtab.run.proxy.dry.store import Store
from trimtab.run.proxy.messages import Answer

_SELECTORS = ("labelSelector", "fieldSelector")
_CONTINUE = "plan:"
_META = "meta.k8s.io/v1"
_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
_NAME_COLUMN = {
    "name": "Name",
    "type": "string",
    "format": "name",
    "description": "",
    "priority": 0,
}


def is_affected(store: Store, request: Request) -> bool:
    """Say whether the server's own answer could be wrong."""
    overlay = store.overlay
    if overlay.collected or overlay.definition(request.resource):
        return True
    if is_planned(request.query.get("resourceVersion")):
        return True
    if request.name:
        return request.address in overlay.entries
    return any(overlay.of(request.resource, request.namespace))


async def get(store: Store, request: Request) -> Answer:
    if entry := store.overlay.entries.get(request.address):
        await store.server.demand_right(request)
        entry.was_read = True
    if not (obj := (await store.look(request)).current):
        raise not_found(request)
    if _form(request) == "Table":
        query = {"fieldSelector": f"metadata.name={request.name}"}
        return answer_with(await _table(store, replace(request, name="", query=query), [obj], {}))
    return answer_with(in_form(request, obj))


async def page(store: Store, request: Request) -> Answer:
    whole = await listing(store, request)
    items, metadata = whole["items"], {"resourceVersion": store.overlay.next_version()}
    if start := request.query.get("continue"):
        if not start.startswith(_CONTINUE):  # a client then lists anew
            raise refused(410, "Expired", "the list has changed since its first page")
        items = [obj for obj in items if _place(obj) > start.removeprefix(_CONTINUE)]
    limit = request.query.get("limit", "")
    if limit.isdecimal() and 0 < int(limit) < len(items):
        items = items[: int(limit)]
        metadata["continue"] = _CONTINUE + _place(items[-1])
    if _form(request) == "Table":
        return answer_with(await _table(store, request, items, metadata))
    if _form(request):
        whole = {"apiVersion": _META, "kind": "PartialObjectMetadataList"}
        items = list(map(_metadata_of, items))
    return answer_with(whole | {"metadata": metadata, "items": items})


async def listing(store: Store, request: Request) -> Object:
    """Return all that the request selects, in the server's order."""
    overlay, gvk = store.overlay, request.resource.gvk
    crd = overlay.definition(request.resource)
    if crd and not crd.current:
        raise refused(404, "NotFound", "the server could not find the requested resource")
    answer = await store.server.get(request, request.path, _selectors(request))
    live = [] if crd and answer.status == 404 else accepted(answer)["items"] or []
    items = {_place(obj): obj for obj in live}
    for entry in overlay.of(request.resource, request.namespace):
        obj = next(filter(None, reversed(entry.states)))
        items.pop(_place(obj), None)
        if entry.current and is_selected(obj, request.query):
            one = replace(request, namespace=_namespace(obj), name=obj["metadata"]["name"])
            await store.look(one)  # refuses another version
            items[_place(obj)], entry.was_read = obj, True
    shown = [items[place] for place in sorted(items) if overlay.shows(items[place])]
    return {
        "apiVersion": gvk.api_version,
        "kind": f"{gvk.kind}List",
        "metadata": {},
        "items": shown,
    }


def with_kind(request: Request, obj: Object) -> Object:
    """The items of a list do not name theirs."""
    return {"apiVersion": request.resource.gvk.api_version, "kind": request.resource.gvk.kind} | obj


def in_form(request: Request, obj: Object) -> Object:
    return _metadata_of(obj) if _form(request).startswith("PartialObjectMetadata") else obj


async def _table(store: Store, request: Request, items: list[Object], metadata: Object) -> Object:
    """Only the server can fill the cells, and only for what it has."""
    answer = await store.server.get(request, request.path, _selectors(request), _TABLE)
    table = answer.document if answer.ok else {}
    columns = table.get("columnDefinitions") or [_NAME_COLUMN]
    known = {_place(row["object"]): row["cells"] for row in table.get("rows") or ()}
    rows = []
    for obj in items:
        cells = known.get(_place(obj))
        if not cells or is_planned(obj["metadata"].get("resourceVersion")):
            name = obj["metadata"]["name"]
            cells = [name if each.get("format") == "name" else None for each in columns]
            store.notes[f"A table of {request.resource.plural} showed only the name of {name}"] = (
                None
            )
        is_whole = request.query.get("includeObject") == "Object"
        shown = with_kind(request, obj) if is_whole else _metadata_of(obj)
        rows.append({"cells": cells, "object": shown})
    header = {"apiVersion": _META, "kind": "Table", "metadata": metadata}
    return header | {"columnDefinitions": columns, "rows": rows}


def _form(request: Request) -> str:
    offers = request.headers.get("Accept", "").split(",")
    first = next((offer for offer in offers if "json" in offer), "")
    return next((part[3:] for part in first.replace(" ", "").split(";") if part[:3] == "as="), "")


def _metadata_of(obj: Object) -> Object:
    return {"apiVersion": _META, "kind": "PartialObjectMetadata", "metadata": obj["metadata"]}


def _selectors(request: Request) -> dict[str, str]:
    return {key: request.query[key] for key in _SELECTORS if key in request.query}


def _namespace(obj: Object) -> str:
    return str(obj["metadata"].get("namespace", ""))


def _place(obj: Object) -> str:
    return f"{_namespace(obj)}/{obj['metadata']['name']}"
