"""Runs kustomize. Where it cannot, the files that it would have read stand in for its output."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.kustomize import RENDERERS
from trimtab.tools.check import documents
from trimtab.tools.check.findings import Place
from trimtab.tools.check.kustomize.offline_copy import OfflineCopy
from trimtab.tools.check.kustomize.origins import Origins
from trimtab.tools.check.manifests import Manifest, Manifests, objects_in
from trimtab.tools.sandbox.binaries import cached_programs

_SECONDS = 60
_UNPATCHED = "so its resources are checked without their patches"


class _NotRenderedError(Exception):
    pass


def render(root: Path, found: Manifests) -> list[Manifest]:
    with tempfile.TemporaryDirectory(prefix="trimtab-check-") as folder:
        scratch = Path(folder).resolve()
        copy = OfflineCopy(root, scratch, found)
        if not (command := _renderer()):
            problem = f"Skipped this kustomization for want of kustomize, {_UNPATCHED}."
            found.report(Place(root), "warning", problem, "Put kustomize or kubectl on the PATH.")
            return copy.resources
        try:
            output = _run([*command, str(copy.path_of(root.parent))])
        except _NotRenderedError as error:
            cause = str(error).replace(str(scratch), "").rstrip(".")
            _report(root, found, re.sub("^[Ee]rror: ", "", cause))
            return copy.resources
    origins = Origins(root, copy.resources, copy.patches)
    return [*map(origins.restore, objects_in(documents.parse_manifests(output, Place(root))))]


def _renderer() -> list[str] | None:
    search_path = os.pathsep.join([*os.get_exec_path(), str(cached_programs())])
    found = ((shutil.which(name, path=search_path), verb) for name, verb in RENDERERS)
    return next(([path, verb] for path, verb in found if path), None)


def _run(command: list[str]) -> str:
    try:
        with _offline() as environment:
            done = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_SECONDS,
            )
    except subprocess.TimeoutExpired:
        raise _NotRenderedError(f"it did not finish in {_SECONDS} s") from None
    if done.returncode:
        said = done.stderr.partition("\ngoroutine ")[0].splitlines()  # without a panic's stack
        raise _NotRenderedError(" ".join(line for line in said if not line.startswith("# Warning")))
    return done.stdout


@contextmanager
def _offline() -> Iterator[dict[str, str]]:
    """Any field that names a file can hold a URL, so the copy alone does not keep it offline."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # it never listens, and so refuses
        yield {
            **{k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")},
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"127.0.0.1:{closed.getsockname()[1]}"),
            "GIT_ALLOW_PROTOCOL": "none",
            "KUBECONFIG": os.devnull,
        }


def _report(root: Path, found: Manifests, cause: str) -> None:
    if any(gap.severity == "error" for gap in found.gaps):
        return  # the likely cause is reported, and at its own line
    if found.gaps or "proxyconnect" in cause:
        problem = f"kustomize cannot render this offline, {_UNPATCHED}: {cause}."
        found.report(Place(root), "warning", problem, "Render it yourself, to be sure that it can.")
    else:
        remedy = f"Correct that, and try `kubectl kustomize {root.parent}`."
        found.report(Place(root), "error", f"kustomize refuses this: {cause}.", remedy)
