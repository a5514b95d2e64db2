"""The collection's client and the runner's behind one blocking face, so that a test fits both."""

import asyncio
import json
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from ansible_collections.trimtab.k8s.plugins.module_utils._kube.connection import connect
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import Error
from trimtab import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import KubeError

FAILURES = (Error, TrimtabError, KubeError)
REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@contextmanager
def collection(environment, **options):
    """Yield a function of a method, a path and perhaps a body."""
    with mock.patch.dict(os.environ, environment):
        client = connect(options)
    try:
        yield lambda method, path, body=None: client.request(method, path, body=body)
    finally:
        client.close()


@contextmanager
def runner(environment, **options):
    with asyncio.Runner() as loop:
        client = Client(loop.run(Credentials.load({**os.environ, **environment}, **options)))
        try:
            yield lambda method, path, body=None: loop.run(client.request(method, path, body))
        finally:
            loop.run(client.close())


def whoami(request):
    return request("POST", REVIEW, {})["status"]["userInfo"]


def write_kubeconfig(path, cluster, user):
    """Write one context, and return the environment that names it."""
    context = {"cluster": "c"} | ({} if user is None else {"user": "u"})
    content = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": context}],
    }
    Path(path).write_text(json.dumps(content, default=os.fspath))
    return {"KUBECONFIG": str(path)}
