"""The process always ends, and takes its plays with it. How fast is measured in benchmarks/."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from support.gate import GATE_TASK, Gate
from support.operator import SUCCESS, is_alive
from support.waiting import eventually

STUBBORN = GATE_TASK.replace("cd {{", "trap '' TERM INT HUP; cd {{")


def running(project, *flags, **options):
    project.watch(STUBBORN)
    operator, gate = project.start(*flags, **options), Gate(project)
    thing = project.create(gate.spec)
    gate.wait()
    return operator, gate, thing


def test_a_run_may_finish_and_no_other_starts(project):
    operator, gate, thing = running(project, *project.election(), "--graceful-shutdown-timeout=5m")
    operator.process.terminate()
    operator.wait_for("Shutting down")
    late = project.create()
    assert project.lease_holder() == operator.identity
    gate.open()
    assert operator.process.wait(120) == 0
    project.wait_condition(thing)
    assert (operator.causes(late), project.lease_holder()) == ([], "")


def test_a_stubborn_task_and_idle_clients_do_not_hold_it_up(project):
    operator, _, _ = running(project, *project.election(), "--graceful-shutdown-timeout=3s")
    family = operator.descendants()
    ports = [operator.port(f"--{name}-bind-address") for name in ("metrics", "health-probe")]
    clients = [socket.create_connection(("127.0.0.1", port)) for port in ports]
    for client in clients:
        client.sendall(b"GET /metrics HTTP/1.1\r\n")
    operator.stop()
    for client in clients:
        client.close()
    assert operator.logs("Abandoning a run")
    assert project.lease_holder() == ""
    eventually(lambda: not any(map(is_alive, family)))


def test_a_blackholed_api_does_not_hold_it_up(project):
    relay = project.relay()
    operator, _, _ = running(project, *project.election(60), kubeconfig=relay.kubeconfig)
    relay.blackhole()
    operator.stop()
    assert operator.logs("Abandoned at shutdown", "Shutdown is overdue")


def test_a_blocked_event_loop_is_reported_and_does_not_hold_it_up(project):
    # The first thing that the runner does on the loop is to read this file, which never answers.
    os.mkfifo(project.directory / "watches.yaml")
    operator = project.start()
    with (project.directory / "watches.yaml").open("w"):
        operator.process.send_signal(signal.SIGQUIT)
        eventually(lambda: "Task '" in operator.log_text)
        assert "Thread 0x" in operator.log_text
        assert "load_watches" in operator.log_text
        assert operator.stop() == 1
    assert operator.logs("Shutdown is overdue")


def test_a_second_signal_ends_it_at_once(project):
    operator, _, _ = running(project, "--graceful-shutdown-timeout=1h")
    family = operator.descendants()
    operator.process.terminate()
    operator.wait_for("Shutting down")
    assert operator.stop(signal.SIGINT) == 128 + signal.SIGINT
    eventually(lambda: not any(map(is_alive, family)))


def test_as_pid_1_it_reaps_orphans_and_passes_signals_on(project):
    unshare = [
        "unshare",
        "--user",
        "--map-current-user",
        "--pid",
        "--fork",
        "--mount-proc",
        "--kill-child",
    ]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        assert not os.environ.get("CI")
        pytest.skip("this user cannot make a PID namespace")
    operator, gate, _ = running(project, command=[*unshare, sys.executable, "-m", "trimtab"])
    [init] = psutil.Process(operator.process.pid).children()
    enter = ["nsenter", "--target", str(init.pid), "--user", "--pid", "--preserve-credentials"]
    subprocess.run([*enter, "sh", "-c", "sleep 600 >&- 2>&- &"], check=True)
    [orphan] = eventually(lambda: [each for each in init.children() if each.name() == "sleep"])
    orphan.kill()
    eventually(lambda: not psutil.pid_exists(orphan.pid))
    gate.open()
    operator.wait_for(SUCCESS)
    init.terminate()
    assert operator.process.wait(60) == 0
