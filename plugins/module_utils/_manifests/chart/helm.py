# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run the real `helm`, 3 or 4. No value or password is put on its command line."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ..._rules.errors import InputError

_SECONDS = 300
_OLDEST = (3, 13)  # The first whose `template` can look objects up.
# These would send helm to another cluster, or make it print what it renders.
_NOT_INHERITED = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG", "HELM_DRIVER", "KUBERNETES_")
_NOISE = re.compile(r"(?m)^(level=(WARN|INFO).*|WARNING: .*|Use --debug flag.*)$|^Error: ")


class Helm:
    """Works in `folder`, which must be private. Its errors never show a word of `hidden`."""

    def __init__(self, program: str | None, folder: Path, hidden: Collection[str]) -> None:
        if not program:
            raise InputError("A chart needs helm on the PATH of the host that runs the module")
        self._program, self._folder, self._hidden = program, folder, hidden
        self._environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)},
            "KUBECONFIG": str(folder / "kubeconfig"),
            "KUBECACHEDIR": str(folder / "discovery"),
            "HELM_BURST_LIMIT": "1000",
        }
        found = self._run("version", "--template={{.Version}}")
        self._version = tuple(map(int, re.findall(r"\d+", found)[:2]))
        if self._version < _OLDEST:
            raise InputError(f"A chart needs helm 3.13 or later, and {program} is {found}")

    def pull(self, chart: Mapping[str, Any]) -> Path:
        """Download the chart that the option `chart` describes, and return its archive."""
        name, repo = chart["name"], chart.get("repo") or ""
        if repo.startswith("oci://"):
            name, repo = f"{repo.rstrip('/')}/{name}", ""
        destination = Path(mkdtemp(dir=self._folder))
        flags = [f"--destination={destination}"]
        flags += [f"--version={chart['version']}"] if chart.get("version") else []
        flags += [f"--ca-file={chart['ca_cert']}"] if chart.get("ca_cert") else []
        flags += ["--plain-http"] if chart.get("plain_http") else []
        if repo:
            name = f"{self._add_repository(chart)}/{name}"
        elif chart.get("username"):
            self._log_in(name.removeprefix("oci://").partition("/")[0], chart)
        self._run("pull", *flags, "--", name)
        return next(destination.iterdir())

    def show(self, part: str, chart: Path) -> str:
        return self._run("show", part, str(chart))

    def template(
        self, chart: Path, name: str, namespace: str, values: str, server: str, *, is_upgrade: bool
    ) -> dict[str, bytes]:
        """Render for the cluster at `server`, and return what each template gave, by its path."""
        self._write(
            "kubeconfig",
            {
                "clusters": [{"name": "task", "cluster": {"server": server}}],
                "contexts": [{"name": "task", "context": {"cluster": "task"}}],
                "current-context": "task",
            },
        )
        # With a folder for its output, helm leaves judging the objects to us. It would refuse
        # those that exist already, and those whose CRD is among the templates.
        output = Path(mkdtemp(dir=self._folder))
        flags = [f"--output-dir={output}", f"--namespace={namespace}", "--values=-"]
        flags += ["--dry-run=server", "--include-crds", "--disable-openapi-validation"]
        flags += ["--validate"] if self._version < (4,) else []  # Or 3 invents the capabilities.
        flags += ["--is-upgrade"] if is_upgrade else []
        self._run("template", *flags, "--", name, str(chart), stdin=values)
        files = sorted(path for path in output.rglob("*") if path.is_file())
        return {path.relative_to(output).as_posix(): path.read_bytes() for path in files}

    def _add_repository(self, chart: Mapping[str, Any]) -> str:
        fields = {"url": "repo", "username": "username", "password": "password"}
        entry = {field: chart.get(option) or "" for field, option in fields.items()}
        entry |= {"name": "repo", "caFile": chart.get("ca_cert") or ""}
        listing = self._write("repositories.yaml", {"repositories": [entry]})
        self._environment["HELM_REPOSITORY_CONFIG"] = listing
        self._environment["HELM_REPOSITORY_CACHE"] = str(self._folder / "repository")
        strict = ["--fail-on-repo-update-fail"] if self._version < (4,) else []
        self._run("repo", "update", *strict)
        return str(entry["name"])

    def _log_in(self, registry: str, chart: Mapping[str, Any]) -> None:
        login = base64.b64encode(f"{chart['username']}:{chart['password']}".encode()).decode()
        logins = {"auths": {registry: {"auth": login}}}
        self._environment["HELM_REGISTRY_CONFIG"] = self._write("registry.json", logins)

    def _write(self, name: str, content: Mapping[str, Any]) -> str:
        path = self._folder / name
        path.touch(0o600)
        path.write_text(json.dumps(content))
        return str(path)

    def _run(self, verb: str, *arguments: str, stdin: str = "") -> str:
        try:
            done = subprocess.run(
                [self._program, verb, *arguments],
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=self._environment,
                cwd=self._folder,  # Where no folder can pass for a repository's chart.
                timeout=_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"helm {verb} gave no result after {_SECONDS} s") from None
        except OSError as error:
            raise InputError(f"Cannot run {self._program}: {error.strerror}") from None
        if done.returncode:
            # `repo update` gives its reason among its progress.
            said = done.stdout + done.stderr if verb == "repo" else done.stderr
            raise InputError(f"helm {verb} failed: {self._masked(_NOISE.sub('', said).strip())}")
        return done.stdout

    def _masked(self, text: str) -> str:
        for word in sorted(self._hidden, key=len, reverse=True):
            quoted = json.dumps(word, ensure_ascii=False)[1:-1]
            for spelling in (word, quoted, word.replace("'", "\\'")):
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", text)
        return text
