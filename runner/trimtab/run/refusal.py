"""The runner's own refusals, in the API server's form, so that every client shows the message."""

import json

from aiohttp import web


def refusal(code: int, reason: str, message: str) -> web.Response:
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
    status |= {"reason": reason, "message": f"trimtab: {message}"}
    return web.Response(status=code, text=json.dumps(status), content_type="application/json")


def not_a_live_run() -> web.Response:
    response = refusal(401, "Unauthorized", "this is not the credential of a live run")
    response.force_close()  # the socket may belong to another process by the next request
    return response
