import dataclasses
import runpy
import shlex
from pathlib import Path

import click
import pytest

from trimtab import Settings, TrimtabError
from trimtab.cli import run as module
from trimtab.cli import trimtab


@pytest.fixture
def parse(monkeypatch):
    """Parse a command line, and stop short of running it."""
    parsed = []
    monkeypatch.setattr(module, "run_process", parsed.append)
    monkeypatch.setattr(module.logs, "configure", lambda **_: None)

    def parse(line):
        trimtab.main(["run", *shlex.split(line)], standalone_mode=False)
        return parsed.pop()

    return parse


def test_no_flags_give_the_default_settings(parse):
    assert parse("") == Settings()


def test_the_images_command_has_the_same_defaults(parse, monkeypatch):
    parsed = []
    monkeypatch.setattr(module, "run_process", parsed.append)
    monkeypatch.setattr("sys.argv", ["ansible-operator", "run"])
    with pytest.raises(SystemExit):
        runpy.run_path(Path(__file__).parents[3] / "image/ansible-operator", run_name="__main__")
    assert parsed == [Settings(mark_unsafe=True)]


def test_every_setting_has_a_flag():
    flags = {each.name for each in module.run.params}
    assert {field.name for field in dataclasses.fields(Settings)} - flags == {"environment"}


def test_gos_habits(parse):
    assert parse(
        "--watches-file=first --watches-file last stray --metrics-secure stray "
        "--inject-owner-ref=false --reconcile-period 1.5h --metrics-addr=:1 --enable-http2 "
        "--enable-leader-election --leader-election-id=a --leader-elect-resource-lock=leases "
        "--zap-devel --zap-log-level=5 --zap-time-encoding=epoch --ansible-log-events=NOTHING "
        """--ansible-args="'--tags \\"a b\\"'" --api-server a:1 --api-server https://b/ """
        "--max-artifacts-size=1Gi"
    ) == Settings(
        watches_file=Path("last"),
        metrics_secure=True,
        inject_owner_ref=False,
        reconcile_period=5400,
        metrics_bind_address=":1",
        leader_elect=True,
        leader_election_id="a",
        ansible_log_events="nothing",
        ansible_args=("--tags", "a b"),
        api_server=("https://a:1", "https://b"),
        max_artifacts_size=2**30,
    )


def test_an_unknown_event_level_acts_as_tasks(parse):
    assert parse("--ansible-log-events=loud").ansible_log_events == "tasks"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--kubeconfig=x", "No such option"),
        ("--reconcile-period=10", "Give units"),
        ("--metrics-addr=:1 --metrics-bind-address=:1", "Give only one"),
        ("--leader-elect --enable-leader-election", "Give only one"),
        ("--metrics-require-rbac", "needs --metrics-secure"),
        ("--leader-elect", "needs --leader-election-id"),
        ("--shards=2", "needs --leader-elect"),
        ("--leader-elect-renew-deadline=15s", "below --leader-elect-lease-duration"),
        ("--api-server=http://plain", "not an endpoint"),
    ],
)
def test_bad_flags(parse, line, cause):
    with pytest.raises((click.UsageError, TrimtabError), match=cause):
        parse(line)
