"""The parent of a sandbox's daemons. They live as long as it does, and no longer.

It reads the daemons' commands as one line of JSON on standard input. It ends on SIGTERM, when a
daemon ends, or, if tethered, when its standard input closes.
"""

import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from trimtab.system.processes import die_with_parent
from trimtab.tools.sandbox.pods import NODE

_READY_FILE = "ready"
_GO_TUNING = ("GOGC", "GOMAXPROCS", "GOMEMLIMIT")
_GO_ENVIRONMENT = {
    **{name: os.environ[name] for name in _GO_TUNING if name in os.environ},
    **({"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine == "aarch64" else {}),
}


def main() -> None:
    order = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if order["tethered"]:
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    daemons: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, command in order["commands"].items():
            if name == "kube-controller-manager":
                _await_answer(order["server"] + "/readyz", daemons)
            daemons[name] = _spawn(name, command, _GO_ENVIRONMENT)
        # Pods cannot be created in a namespace until the controllers have made this account.
        _await_answer(
            order["server"] + "/api/v1/namespaces/default/serviceaccounts/default", daemons
        )
        if order["simulate_pods"]:
            command = [sys.executable, "-m", "trimtab.tools.sandbox.pods", "kubeconfig"]
            daemons["simulator"] = _spawn("simulator", command, os.environ)
            _await_answer(f"{order['server']}/api/v1/nodes/{NODE}", daemons)
        Path(_READY_FILE).touch()
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        _check_alive(daemons)
    finally:
        Path(_READY_FILE).unlink(missing_ok=True)
        for daemon in reversed(daemons.values()):
            daemon.kill()  # nothing in a sandbox is worth a graceful stop
            daemon.wait()


def _spawn(
    name: str, command: list[str], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    with Path(f"{name}.log").open("wb") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            preexec_fn=die_with_parent,
        )


def _await_answer(url: str, daemons: dict[str, subprocess.Popen[bytes]]) -> None:
    context = ssl.create_default_context(cafile="ca.crt")
    context.load_cert_chain("admin.crt", "admin.key")
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    while True:  # the caller holds the deadline
        _check_alive(daemons)
        with suppress(OSError), opener.open(url, timeout=5):
            return
        time.sleep(0.1)


def _check_alive(daemons: dict[str, subprocess.Popen[bytes]]) -> None:
    for name, daemon in daemons.items():
        if daemon.poll() is not None:
            last_lines = Path(f"{name}.log").read_text(errors="replace").splitlines()[-5:]
            sys.exit("\n".join([f"{name} ended with code {daemon.returncode}:", *last_lines]))


def _stop_when_input_closes() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main()
