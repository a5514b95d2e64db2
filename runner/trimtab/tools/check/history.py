"""Reads a project's manifests as they were at a commit. Work tree and index are left alone."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from trimtab.errors import TrimtabError
from trimtab.tools.check.collecting import load_manifests
from trimtab.tools.check.compatibility import compare
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.manifests import Manifests

_LARGEST = 8 * 2**20
_ENDINGS = (".yaml", ".yml", ".json", ".env", ".properties", "kustomization")
_LINK = b"120000"


def check_since(reference: str, now: Manifests, fallback: Place) -> Iterator[Finding]:
    before = _manifests_at(reference)
    if not before.crds:
        message = f"The project had no CRD at {reference}, so nothing was compared."
        yield Finding(
            fallback, "warning", "since", message, "Name the commit of your last release."
        )
    if unread := [gap for gap in before.gaps if gap.severity == "error"]:
        message = f"At {reference}, {unread[0].place.file} could not be read: {unread[0].message}"
        yield Finding(fallback, "warning", "since", message, "Compare its CRDs yourself.")
    # A CRD that lacks its patches on one side only would differ for that reason alone.
    is_fair = not unread and bool(before.gaps) == bool(now.gaps)
    for finding in compare(before.crds, now.crds, reference, fallback):
        yield finding if is_fair else replace(finding, severity="warning")


def _manifests_at(reference: str) -> Manifests:
    inner = os.fsdecode(_git(reference, "rev-parse", "--show-prefix").removesuffix(b"\n"))
    commit = _git(reference, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    with tempfile.TemporaryDirectory(prefix="trimtab-check-") as scratch:
        # The whole tree, since a kustomization's base may lie above the project.
        _copy_manifests(reference, commit.decode().strip(), Path(scratch))
        Path(scratch, inner).mkdir(parents=True, exist_ok=True)
        with chdir(Path(scratch, inner)):
            return load_manifests()


def _copy_manifests(reference: str, commit: str, folder: Path) -> None:
    files: dict[Path, tuple[bytes, bytes]] = {}
    for entry in _git(reference, "ls-tree", "-rlz", "--full-tree", commit).split(b"\0")[:-1]:
        about, _, name = entry.partition(b"\t")
        mode, _, blob, size = about.split()
        path = Path(os.fsdecode(name))
        is_wanted = mode == _LINK or path.name.lower().endswith(_ENDINGS)
        if is_wanted and size.isdigit() and int(size) <= _LARGEST and ".." not in path.parts:
            files[folder / path] = mode, blob
    asked = b"".join(blob + b"\n" for _, blob in files.values())
    blobs, links = io.BytesIO(_git(reference, "cat-file", "--batch", stdin=asked)), {}
    for path, (mode, _) in files.items():
        content = blobs.read(int(blobs.readline().split()[2]) + 1)[:-1]
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == _LINK:
            links[path] = os.fsdecode(content)
        else:
            path.write_bytes(content)
    for path, target in links.items():  # last, so that nothing is written through one
        path.symlink_to(target)


def _git(reference: str, *arguments: str, stdin: bytes = b"") -> bytes:
    offline = {**os.environ, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    try:
        done = subprocess.run(["git", *arguments], input=stdin, env=offline, capture_output=True)
    except FileNotFoundError:
        raise TrimtabError("--since needs git on the PATH.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        cause = "there is no such commit here" if "--verify" in arguments else said
        raise TrimtabError(f"--since {reference}: {cause}.")
    return done.stdout
