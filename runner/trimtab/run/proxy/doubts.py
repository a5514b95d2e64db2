"""Notes the requests whose answers could change with no sign in any object's version."""

from trimtab.kube.client import Client
from trimtab.kube.route import Call
from trimtab.model import answers
from trimtab.model.footprint import Footprint
from trimtab.run.proxy.messages import Answer
from trimtab.run.proxy.sending import fetch
from trimtab.run.proxy.target import Target

_OF_THE_OBJECT = ("", "scale", "status")


def weigh(footprint: Footprint, method: str, target: Target | None, *, is_stored: bool) -> None:
    if not target:
        footprint.note_doubt("asked the API for something that is no object")
    elif target.watch:
        footprint.note_doubt(f"watched {target.plural}", target.right(method))
    elif not is_stored or target.subresource not in _OF_THE_OBJECT:
        right = target.right(method)
        footprint.note_doubt(f"asked for {right.resource}, of which no version is kept", right)


async def discover(client: Client, call: Call, path: str, footprint: Footprint) -> Answer:
    answer = await fetch(client, call)
    if answer.ok or answer.status == 404:
        found = answers.of_discovery(answer.document if answer.ok else None)
        footprint.note_discovery(path.rstrip("/"), found)
    else:
        footprint.note_doubt(f"got {answer.status} for {path}")
    return answer
