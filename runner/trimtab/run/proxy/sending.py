"""Sends one write, and again if it has met the one conflict that a role does not get."""

import json
from dataclasses import replace

from trimtab.kube.client import Client
from trimtab.kube.route import Call
from trimtab.run.proxy.messages import Answer, end_to_end, json_object
from trimtab.run.proxy.rebase import rebased
from trimtab.run.proxy.tracker import RequestTracker

_REBASE_ATTEMPTS = 5


async def fetch(client: Client, call: Call) -> Answer:
    async with client.exchange(call) as response:
        return Answer(response.status, end_to_end(response.headers), await response.read())


async def send(client: Client, tracker: RequestTracker, call: Call) -> Answer:
    answer = await fetch(client, call)
    if answer.status != 409 or call.method not in ("PUT", "PATCH") or tracker.target.subresource:
        return answer
    write = json_object(call.body or b"")
    version = str((write.get("metadata") or {}).get("resourceVersion"))
    if not (read := tracker.base(version)):
        return answer
    for _ in range(_REBASE_ATTEMPTS):
        live = await client.find(tracker.resource.path_of(tracker.key))
        if not (again := live and rebased(write, read, live)):
            break
        answer = await fetch(client, replace(call, body=json.dumps(again).encode()))
        if answer.status != 409:
            break
    return answer
