"""Take an operator through a whole life on a real API server, under its own RBAC, and compare
what ansible-operator and the two engines make of it. docs/lives.md has the method.

    python -m benchmarks.life play STORY ansible-operator warm cold --ansible-operator BINARY
    python -m benchmarks.life compare STORY...

Records and logs go in a folder beside the story, of the same name.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks import reconcile_rig as rig
from benchmarks.life import pod, report, steps
from benchmarks.life.record import REFERENCE, Record
from benchmarks.life.story import Story

import trimtab

ENGINES = ("warm", "cold")


def subject_named(name: str, options: argparse.Namespace) -> rig.Subject:
    if name == REFERENCE:
        venv, command = options.ansible_operator_venv, [str(options.ansible_operator), "run"]
    else:
        venv = Path(sys.prefix)
        command = [sys.executable, "-m", "trimtab", "run", f"--engine={name}"]
    environment = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}"}
    if name != REFERENCE:
        environment["PYTHONPATH"] = str(Path(trimtab.__file__).parents[1])
    return rig.Subject(name, command, environment, slow=name != "warm")


def versions_of(subject: rig.Subject) -> str:
    python = Path(subject.environment["VIRTUAL_ENV"], "bin", "python")
    ansible = "import importlib.metadata as m; print('ansible-core', m.version('ansible-core'))"
    own = ["git", "-C", str(Path(trimtab.__file__).parent), "describe", "--always", "--dirty"]
    if subject.name == REFERENCE:
        own = [subject.command[0], "version"]
    commands = own, [str(python), "-c", ansible]
    return ", ".join(subprocess.check_output(each, text=True).strip() for each in commands)


def play(options: argparse.Namespace) -> None:
    pod.isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sandbox is removed
    story, folder = Story.load(options.story), options.story.with_suffix("")
    folder.mkdir(exist_ok=True)
    bounds = steps.Bounds(options.quiet, options.max_runs, options.max_seconds)
    backup, made = folder / f"{REFERENCE}.etcd", folder / f"{REFERENCE}.json"
    for name in options.subjects:
        print(f"{folder.name}: {name}", flush=True)
        for stale in (*folder.glob(f"{name}.*"), *folder.glob(f"{name}-replaced.*")):
            stale.unlink()
        subject = subject_named(name, options)
        record = Record(versions=versions_of(subject))
        with steps.staged(story, bounds, folder) as life:
            life.live(subject, backup if name == REFERENCE else None)
        record.life = life.steps
        if name != REFERENCE and options.ansible_operator and made.exists():
            with steps.staged(story, bounds, folder, backup) as life:
                reference = subject_named(REFERENCE, options)
                life.take_over(subject, reference, Record.model_validate_json(made.read_text()))
            record.switch = life.steps
        (folder / f"{name}.json").write_text(record.model_dump_json(indent=1))


def compare(options: argparse.Namespace) -> None:
    lives = {}
    for path in options.stories:
        files = {n: path.with_suffix("") / f"{n}.json" for n in (REFERENCE, *options.engines)}
        records = {
            n: Record.model_validate_json(f.read_text()) for n, f in files.items() if f.exists()
        }
        lives[path.stem] = Story.load(path), records
    sys.exit(0 if report.show(lives, options.engines) else 1)


def absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("play", help="record lives").add_argument
    add("story", type=absolute)
    add("subjects", nargs="+", choices=[REFERENCE, *ENGINES])
    add("--ansible-operator", type=absolute, metavar="BINARY", help="without it, no switch")
    add("--ansible-operator-venv", type=absolute, default=sys.prefix, help="where its Ansible is")
    for flag, default, meaning in (
        ("quiet", 6, "seconds without a run that end a step"),
        ("max-runs", 6, "a step with more runs is unsettled"),
        ("max-seconds", 1800, "and so is one that takes longer"),
    ):
        add(f"--{flag}", type=int, default=default, metavar="N", help=f"{meaning} ({default})")
    add = commands.add_parser("compare", help="compare recorded lives").add_argument
    add("stories", nargs="+", type=absolute)
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    options = parser.parse_args()
    if options.command == "compare":
        compare(options)
    elif REFERENCE in options.subjects and not options.ansible_operator:
        parser.error("name the binary with --ansible-operator")
    else:
        play(options)


if __name__ == "__main__":
    main()
