# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs a kubeconfig's `exec` plugin. Its failure is an error, and never an anonymous request."""

from __future__ import annotations

import base64
import json
import math
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from .._rules.documents import decode, parse
from .._rules.errors import InputError
from .kubeconfig import Fields
from .logins import Login, Proof, content, has

DEADLINE_SECONDS = 60

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1")
_MODES = ("Never", "IfAvailable", "Always")
_TOLD = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_LONGEST_COMPLAINT = 2000


class Plugin(Login):
    def __init__(self, config: Fields, cluster: Fields, environment: Mapping[str, str]) -> None:
        if "command" not in config:
            raise InputError("exec.command is missing")
        if config.get("apiVersion") not in _VERSIONS:
            raise InputError(f"exec.apiVersion must be {' or '.join(_VERSIONS)}")
        # kubectl insists on the mode in v1. Here it cannot matter, for there is no terminal.
        if config.get("interactiveMode", "Never") not in _MODES:
            raise InputError(f"exec.interactiveMode must be one of {', '.join(_MODES)}")
        if not all("name" in variable for variable in config.get("env", ())):
            raise InputError("an entry of exec.env has no name")
        self._config, self._cluster, self._environment = config, cluster, dict(environment)
        self._name = f"the exec plugin {config['command']}"
        self._running: int | None = None
        self._stopped = False

    def prove(self) -> Proof:
        if self._config.get("interactiveMode") == "Always":
            raise InputError(f"{self._name} has interactiveMode Always, but gets no terminal")
        status = self._status(self._run())
        token, certificate, key, expiry = (
            str(status.get(name) or "")
            for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
        )
        if bool(certificate) != bool(key):
            raise InputError(f"{self._name} gave a certificate or a key, but not both")
        if not (token.strip() or certificate):
            raise InputError(f"{self._name} gave neither a token nor a certificate")
        try:
            expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        except ValueError:
            raise InputError(f"{self._name} gave an expirationTimestamp that is no time") from None
        return Proof(
            f"Bearer {token.strip()}" if token else "",
            f"{certificate}\n{key}".encode() if certificate else b"",
            expires,
        )

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _run(self) -> bytes:
        config = self._config
        # The search is along our PATH, not along one that exec.env sets.
        program = shutil.which(config["command"], path=self._environment.get("PATH"))
        if not program:
            hint = f". {config['installHint'].strip()}" if "installHint" in config else ""
            raise InputError(f"{self._name} is not installed, or not executable{hint}")
        environment = {
            **self._environment,
            **{each["name"]: each.get("value", "") for each in config.get("env", ())},
            "KUBERNETES_EXEC_INFO": json.dumps(self._request()),
        }
        try:
            # A file, since a helper that the plugin leaves running would hold a pipe open.
            with tempfile.TemporaryFile() as complaints:
                code, output = self._wait_for(program, environment, complaints)
                complaints.seek(0)
                said = complaints.read().decode(errors="replace").strip()[-_LONGEST_COMPLAINT:]
        except (OSError, ValueError) as error:
            raise InputError(f"cannot run {self._name}: {error}") from None
        if code != 0:
            how = f"took over {DEADLINE_SECONDS} s" if code is None else f"exited with {code}"
            raise InputError(f"{self._name} {how}" + (f": {said}" if said else ""))
        return output

    def _wait_for(
        self, program: str, environment: Mapping[str, str], complaints: Any
    ) -> tuple[int | None, bytes]:
        # Not AnsibleModule.run_command, which has no deadline, and which the runner lacks.
        with subprocess.Popen(  # pylint: disable=ansible-bad-function
            [program, *self._config.get("args", ())],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        ) as process:
            self._running = process.pid
            try:
                output = process.communicate(timeout=0 if self._stopped else DEADLINE_SECONDS)[0]
            except subprocess.TimeoutExpired:
                return None, b""
            finally:
                if process.returncode is None:
                    self._kill()
                self._running = None
            return process.returncode, output

    def _kill(self) -> None:
        if group := self._running:
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)

    def _request(self) -> Fields:
        spec: Fields = {"interactive": False}
        if self._config.get("provideClusterInfo"):
            cluster = self._cluster
            spec["cluster"] = told = {name: cluster[name] for name in _TOLD if name in cluster}
            if has(cluster, "certificate-authority"):
                authority = base64.b64encode(content(cluster, "certificate-authority"))
                told["certificate-authority-data"] = authority.decode()
            extensions = {e.get("name"): e.get("extension") for e in cluster.get("extensions", ())}
            told["config"] = extensions.get(f"{_GROUP}/exec")
        return {"kind": "ExecCredential", "apiVersion": self._config["apiVersion"], "spec": spec}

    def _status(self, output: bytes) -> Fields:
        source = f"the output of {self._name}"
        answer = next((each for _place, each in parse(decode(output, source), source)), None)
        if not isinstance(answer, dict) or answer.get("kind", "ExecCredential") != "ExecCredential":
            raise InputError(f"{source} is no ExecCredential")
        if answer.get("apiVersion") != self._config["apiVersion"]:
            raise InputError(f"{source} lacks the apiVersion {self._config['apiVersion']}")
        status = answer.get("status")
        return status if isinstance(status, dict) else {}
