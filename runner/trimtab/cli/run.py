"""`trimtab run`. It takes every flag of `ansible-operator run`."""

import logging
import os
from pathlib import Path
from typing import Any

import click
import structlog
from prometheus_client import disable_created_metrics

from trimtab.cli.go_flags import GoCommand, server_url, size, switch
from trimtab.cli.options import DURATION, ansible_options
from trimtab.config.settings import Settings
from trimtab.controller.process import run_process
from trimtab.observe import logs
from trimtab.system.processes import act_as_init

log = structlog.get_logger(logger_name="operator")

_PORT: dict[str, Any] = {"type": click.IntRange(0, 65535), "metavar": "PORT"}
_ALIASES = {"metrics_addr": "metrics_bind_address", "enable_leader_election": "leader_elect"}


def _level(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return logging.DEBUG
    if text.lower() not in logs.LEVELS:
        raise ValueError(f"{text!r} is not one of {', '.join(logs.LEVELS)}, or a number above 0")
    return logs.LEVELS[text.lower()]


# A flag that is not given stays None, so that each default stands once, in Settings.
@click.command(cls=GoCommand, context_settings={"allow_extra_args": True})
@click.option("--watches-file", type=Path, metavar="FILE", help="[default: ./watches.yaml]")
@click.option("--reconcile-period", **DURATION, help="Rerun after a good run. [default: 10h]")
@click.option(
    "--max-concurrent-reconciles",
    type=int,
    help="Runs at once, per watch. [default: one limit in all, from the container's limits]",
)
@switch("--inject-owner-ref", help="Own and watch what runs create. [default: true]")
@switch("--mark-unsafe", help="Treat text in resources as data, not as Jinja. [default: true]")
@click.option("--run-timeout", **DURATION, help="Kill a run that takes longer. [default: off]")
@click.option("--silent-run-warning", **DURATION, help="Warn of a silent run. [default: 10m]")
@ansible_options
@click.option(
    "--ansible-log-events",
    type=str.lower,
    metavar="[tasks|everything|nothing]",
    help="How much of Ansible's output to print. [default: tasks]",
)
@click.option(
    "--run-root",
    type=Path,
    metavar="FOLDER",
    help="Where run directories go. [default: /tmp/ansible-operator/runner]",
)
@click.option("--max-artifacts-size", type=size, help="Cap on all artifacts. [default: 512Mi]")
@click.option(
    "--record-rights", type=Path, metavar="FILE", help="Add the rights in use to this ClusterRole."
)
@click.option("--health-probe-bind-address", metavar="ADDRESS", help="0 is off. [default: :6789]")
@click.option("--metrics-bind-address", metavar="ADDRESS", help="0 is off. [default: :8443]")
@click.option("--metrics-addr", hidden=True)
@switch("--metrics-secure", help="Serve metrics over TLS.")
@switch("--metrics-require-rbac", help="Serve metrics only to those who may get /metrics.")
@switch("--enable-http2", hidden=True)
@click.option("--metrics-api-port", **_PORT, help="For osdk_metric. 0 is off. [default: 5050]")
@click.option("--proxy-port", **_PORT, help="For the API proxy. [default: any free port]")
@click.option(
    "--api-server",
    type=server_url,
    multiple=True,
    metavar="URL",
    help="A further endpoint of the same cluster. Repeatable.",
)
@switch("--leader-elect", help="Work only while holding a Lease.")
@switch("--enable-leader-election", hidden=True)
@click.option("--leader-election-id", metavar="NAME", help="The Lease's name.")
@click.option("--leader-election-namespace", metavar="NAME", help="[default: the pod's own]")
@click.option("--leader-elect-lease-duration", **DURATION, help="[default: 15s]")
@click.option("--leader-elect-renew-deadline", **DURATION, help="[default: 10s]")
@click.option("--leader-elect-resource-lock", hidden=True, expose_value=False)
@click.option(
    "--shards",
    type=click.IntRange(0, 256),
    metavar="N",
    help="Share resources among all replicas, over N Leases.",
)
@click.option("--graceful-shutdown-timeout", **DURATION, help="[default: 30s]")
@switch("--relay", help="Serve `trimtab logs` and `trimtab why`. [default: true]")
@click.option("--relay-bind-address", metavar="ADDRESS", help="0 is off. [default: 127.0.0.1:0]")
@click.option(
    "--relay-advertise-address", metavar="ADDRESS", help="Where peers reach this replica."
)
@click.option("--peer-group", metavar="NAME", help="Dial only this group. [default: default]")
@click.option("--zap-log-level", type=_level, metavar="LEVEL", help="[default: info]")
@click.option("--zap-stacktrace-level", type=_level, metavar="LEVEL", help="[default: error]")
@click.option("--zap-encoder", type=click.Choice(["json", "console"], case_sensitive=False))
@switch("--zap-devel", help="Console format, at debug level.")
@click.option(
    "--zap-time-encoding", type=click.Choice(list(logs.TIME_ENCODINGS)), default="rfc3339"
)
def run(**flags: Any) -> None:
    """Reconcile the resources that a watches file names."""
    if os.getpid() == 1:
        act_as_init()
    given = {name: value for name, value in flags.items() if value is not None}
    _configure_logs(given)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    run_process(settings_from(given))


def _configure_logs(flags: dict[str, Any]) -> None:
    devel = flags.pop("zap_devel", False)
    logs.configure(
        level=flags.pop("zap_log_level", logging.DEBUG if devel else logging.INFO),
        trace_level=flags.pop("zap_stacktrace_level", logging.WARNING if devel else logging.ERROR),
        console=flags.pop("zap_encoder", "console" if devel else "json") == "console",
        time_encoding=flags.pop("zap_time_encoding"),
    )


def settings_from(flags: dict[str, Any]) -> Settings:
    for old, new in _ALIASES.items():
        if old in flags:
            old_flag, new_flag = (f"--{name.replace('_', '-')}" for name in (old, new))
            if new in flags:
                raise click.UsageError(f"{old_flag} is the old name of {new_flag}. Give only one.")
            flags[new] = flags.pop(old)
    if flags.pop("enable_http2", False):
        log.info("--enable-http2 has no effect: metrics are served over HTTP/1.1")
    if flags.get("ansible_log_events", "tasks") not in ("tasks", "everything", "nothing"):
        log.error(
            "Unknown --ansible-log-events; using tasks", value=flags.pop("ansible_log_events")
        )
    if flags.get("max_concurrent_reconciles", 1) < 1:
        flags["max_concurrent_reconciles"] = 1
    if flags.get("mark_unsafe") is False:
        log.warning(
            "Jinja in resources is evaluated with the operator's rights, except for watches with "
            "markUnsafe: true. Drop --mark-unsafe=false, and set markUnsafe: false only on the "
            "watches whose roles depend on that"
        )
    return Settings(**flags)
