"""One write to a stored object: sends it with the owners due, and notes its effect."""

import json
from dataclasses import dataclass, replace

from trimtab.kube.client import Client
from trimtab.kube.route import Call
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import references, renounces_owners, restates
from trimtab.run.proxy.body import Body, read_body
from trimtab.run.proxy.messages import Answer
from trimtab.run.proxy.owners import Owners
from trimtab.run.proxy.sending import send
from trimtab.run.proxy.target import Target
from trimtab.run.proxy.tracker import RequestTracker


@dataclass(frozen=True)
class Writer:
    client: Client
    tracker: RequestTracker
    owners: Owners | None
    """None under --inject-owner-ref=false."""

    @property
    def target(self) -> Target:
        return self.tracker.target

    async def write(self, call: Call) -> Answer:
        sent, content_type = call.body or b"", call.headers.get("Content-Type", "")
        owners = None if self.target.subresource else self.owners
        body = read_body(sent, content_type) if owners and call.method != "DELETE" else None
        self.tracker.hide_request(body.content if body else sent)
        if owners and b"ownerReferences" in sent:
            owners.session.owners_as_written.add(self.tracker.key)
        if owners and (call.method == "POST" or _is_apply(call)):
            await self.tracker.follow(self.target.namespace, known=False)
        async with self.tracker.writing():
            if owners and body:
                answer = await self._send_with_owners(call, body, owners)
            else:
                answer = await self._send(call)
            self.tracker.note_written(call.method, answer)
            if owners and body and not self.target.dry_run:
                answer = await self._settle_owners(call, body, answer, owners)
        await self.tracker.follow_owned(answer.objects())
        return answer

    async def _send_with_owners(self, call: Call, body: Body, owners: Owners) -> Answer:
        key = self.tracker.key
        if call.method == "POST":
            return await owners.create(key, call, body, self._send)
        if key.name and (call.method == "PUT" or _is_apply(call)):
            return await owners.create_or_update(key, call, body, self._send)
        return await self._send(call)

    async def _settle_owners(
        self, call: Call, body: Body, answer: Answer, owners: Owners
    ) -> Answer:
        """Return the answer with the object as it then is, which the role may write back."""
        if call.method == "POST" and answer.status == 409:
            key = self.tracker.key._replace(name=str(body.metadata.get("name") or ""))
            if key.name and (live := (await owners.look_up(key))[0]):
                await self._keep(key, live, owners)
        if not answer.ok or not (written := next(answer.objects(), None)):
            return answer
        # With its UID, it is the object as it was read, and its owners are not the role's words.
        if references(body.content) and not body.metadata.get("uid"):
            named = {each.get("uid") for each in references(body.content)}
            self.tracker.note_owner_version(written, by_role=owners.session.owner.uid in named)
        key, settled = Key.of(self.tracker.key.gvk, written), written
        if answer.status == 201 and _is_apply(call):
            settled = await owners.end_interim(key, call, body, written)
        elif _is_apply(call) and renounces_owners(body.content):
            settled = await owners.release(key, written)
        elif answer.status != 201 and _keeps(call, body, written):
            settled = await self._keep(key, written, owners)
        if settled is written:
            return answer
        self.tracker.note_amended(settled)
        return replace(answer, body=json.dumps(settled).encode())

    async def _keep(self, key: Key, live: Object, owners: Owners) -> Object:
        if objects.is_deleting(live):
            self.tracker.note_wanted(live)
        return await owners.share(key, live)

    async def _send(self, call: Call) -> Answer:
        return await send(self.client, self.tracker, call)


def _is_apply(call: Call) -> bool:
    return call.headers.get("Content-Type", "").startswith("application/apply-patch")


def _keeps(call: Call, body: Body, written: Object) -> bool:
    """Say whether a write shows that the role needs the object, and does not just touch it."""
    if call.method == "PUT":
        return not body.metadata.get("uid")  # with one, it is an edit of what was read
    return restates(body.content, written)
