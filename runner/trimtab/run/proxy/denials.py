"""Names the RBAC rules for want of which the API server has refused a run's request."""

from aiohttp import web

from trimtab.kube.discovery import Discovery
from trimtab.model.rights import Lack, Permission, lacks_in
from trimtab.run.proxy.body import read_body
from trimtab.run.proxy.implied import to_block
from trimtab.run.proxy.messages import json_object
from trimtab.run.proxy.target import Target


async def lacks_behind(
    request: web.Request, refusal: web.StreamResponse, discovery: Discovery
) -> list[Lack]:
    target = Target.parse(request.path, request.query)
    namespace = target.namespace if target else ""
    body = refusal.body if isinstance(refusal, web.Response) else None
    text = body if isinstance(body, bytes) else b""
    message = str(json_object(text).get("message") or text.decode(errors="replace"))
    if (lacks := lacks_in(message, namespace)) or not target:
        return lacks
    needed = []
    if body is None:  # a stream, whose words have passed through unread
        needed = [Permission(*target.right(request.method)[:3])]
    elif "cannot set an ownerRef on a resource you can't delete" in message:
        needed = [Permission("delete", target.group, target.plural)]
    elif "a resource you can't set finalizers on" in message:
        sent = read_body(await request.read(), request.content_type)
        needed = await to_block(discovery, sent.content, []) if sent else []
    return [Lack.of(each.rule([each.verb]), namespace) for each in needed]
