"""Measure reconciliation on a real API server: the warm engine against the cold one, and against
any `ansible-operator` binary. Run it on an idle machine:

    python benchmarks/reconcile.py latency burst idle

latency   from a spec edit that changes no object to the written verdict, and the CPU for it
burst     new resources reconciled in a minute, and the peak memory of the process tree
idle      memory and CPU when there has long been nothing to do, and the next run's delay
backlog   how long a new resource waits behind routine runs
scale     start-up and the main process's memory as resources, and unrelated Secrets, multiply

`--operators` names a YAML list of operators to measure in turn. Each has a `folder`, from the
list's own, and may have `watches`, `crd`, `sample`, `edit`, `manifests` and `environment`.
"""

import argparse
import compileall
import contextlib
import functools
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import reconcile_rig as rig
import yaml
from reconcile_rig import Cluster, Project, Subject, Verdicts

import trimtab

SITE = Path(__file__).parents[1] / "examples" / "site-operator"
RUN_SECONDS = 600
WARM_EDITS_A_ROUND = 3
SETTLE_SECONDS = 0.3

Figures = dict[str, float | str]
Results = Iterator[tuple[str, Figures]]
"""Each subject's name and figures, as they come in. Those of `warm` are first."""
Scenario = Callable[[list[Subject], Project, argparse.Namespace], Results]


def first_run(cluster: Cluster, verdicts: Verdicts, name: str = "first") -> None:
    cluster.create(name)
    if not verdicts.wait(lambda: (name, 1) in verdicts.succeeded, RUN_SECONDS):
        raise RuntimeError("The first run never succeeded")
    verdicts.wait_until_quiet()


class Editor:
    """Times edits of one resource."""

    def __init__(self, cluster: Cluster, operator: rig.Operator, field: str) -> None:
        self._cluster, self.operator, self._field = cluster, operator, f"spec.{field}"
        self._verdicts = Verdicts(cluster, operator)
        first_run(cluster, self._verdicts)
        operator.wait_until_settled(SETTLE_SECONDS)
        self._runs_before = self._verdicts.runs
        self.seconds: list[float] = []
        self.cpu_seconds: list[float] = []

    def edit(self) -> float:
        """Give the seconds to the verdict. The CPU time includes getting ready for the next run."""
        change: Any = f"round-{len(self.seconds)}"
        for name in reversed(self._field.split(".")):
            change = {name: change}
        verdicts, cpu_before = self._verdicts, self.operator.cpu_seconds()
        began = time.monotonic()
        edited = self._cluster.request("PATCH", f"{self._cluster.path}/first", change)
        key = "first", edited["metadata"]["generation"]
        if key in verdicts.succeeded:
            raise RuntimeError(f"The CRD prunes {self._field}; choose another --edit")
        verdicts.wait(lambda: key in verdicts.succeeded, RUN_SECONDS)
        verdicts.wait_until_quiet()
        self.operator.wait_until_settled(SETTLE_SECONDS)
        self.seconds.append(verdicts.succeeded[key] - began)
        self.cpu_seconds.append(self.operator.cpu_seconds() - cpu_before)
        return self.seconds[-1]

    def figures(self) -> Figures:
        return {
            "median s": statistics.median(self.seconds),
            "min s": min(self.seconds),
            "max s": max(self.seconds),
            "CPU s": statistics.median(self.cpu_seconds),
            "runs an edit": (self._verdicts.runs - self._runs_before) / len(self.seconds),
        }


def latency(subjects: list[Subject], project: Project, options: argparse.Namespace) -> Results:
    """The subjects take turns, since a shared machine's speed drifts from minute to minute."""
    with contextlib.ExitStack() as stack:
        editors = [start_editor(stack, subject, project) for subject in subjects]
        for _ in range(options.rounds):
            for subject, editor in zip(subjects, editors, strict=True):
                for _ in range(1 if subject.slow else WARM_EDITS_A_ROUND):
                    editor.edit()
    for subject, editor in zip(subjects, editors, strict=True):
        yield subject.name, editor.figures()


def start_editor(stack: contextlib.ExitStack, subject: Subject, project: Project) -> Editor:
    cluster = stack.enter_context(rig.fresh_cluster(project))
    operator = stack.enter_context(rig.running(subject, project, cluster))
    return Editor(cluster, operator, project.edit)


def burst(subject: Subject, project: Project, options: argparse.Namespace) -> Figures:
    count = options.slow_burst if subject.slow else options.burst
    with rig.fresh_cluster(project) as cluster, rig.running(subject, project, cluster) as operator:
        verdicts = Verdicts(cluster, operator)
        operator.wait_until_settled()
        began, peak = time.monotonic(), 0.0
        rig.in_parallel(lambda number: cluster.create(f"burst-{number}"), range(count))
        while not verdicts.wait(lambda: len(verdicts.succeeded) == count, 0.5):
            peak = max(peak, operator.pss())
            if time.monotonic() - verdicts.last_change > RUN_SECONDS:
                raise RuntimeError("The burst has stalled")
        seconds = max(verdicts.succeeded.values()) - began
    return {"a minute": count / seconds * 60, "resources": count, "peak MiB": peak}


def idle(subjects: list[Subject], project: Project, options: argparse.Namespace) -> Results:
    """All wait side by side. The first verdict after that is held against the second."""
    with contextlib.ExitStack() as stack:
        editors = {subject.name: start_editor(stack, subject, project) for subject in subjects}
        operators = {name: editor.operator for name, editor in editors.items()}
        before = {name: (each.pss(), each.cpu_seconds()) for name, each in operators.items()}
        time.sleep(options.idle_seconds)
        results: dict[str, Figures] = {}
        for name, operator in operators.items():
            memory, cpu_seconds = before[name]
            results[name] = {
                "MiB at first": memory,
                "MiB at last": operator.pss(),
                "% of a core": (operator.cpu_seconds() - cpu_seconds) / options.idle_seconds * 100,
            }
        for name, editor in editors.items():
            verdicts = {"next verdict s": editor.edit(), "second verdict s": editor.edit()}
            yield name, results[name] | verdicts


def backlog(subject: Subject, project: Project, options: argparse.Namespace) -> Figures:
    with rig.fresh_cluster(project) as cluster:
        done = {"type": "Successful", "status": "True", "reason": "Successful", "message": ""}
        done |= {"observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}

        def create_reconciled(number: int) -> None:
            cluster.create(f"old-{number}")
            status = {"status": {"conditions": [done]}}
            cluster.request("PATCH", f"{cluster.path}/old-{number}/status", status)

        rig.in_parallel(create_reconciled, range(options.backlog))
        with rig.running(subject, project, cluster) as operator:
            wait_for_work(cluster, operator)
            verdicts = Verdicts(cluster, operator)
            verdicts.wait(lambda: time.monotonic() - verdicts.last_change > 0.2, 5)  # first listing
            began, key = time.monotonic(), ("new", 1)
            cluster.create("new")
            verdicts.wait(lambda: key in verdicts.succeeded, options.patience)
    moments = {"start s": verdicts.started, "verdict s": verdicts.succeeded}
    return {
        name: seen[key] - began if key in seen else f"over {options.patience:g}"
        for name, seen in moments.items()
    }


def wait_for_work(cluster: Cluster, operator: rig.Operator) -> None:
    """Wait until some run has made a Service, since routine runs need not touch conditions."""
    services = f"/api/v1/namespaces/{cluster.namespace}/services"
    if not operator.wait(lambda: cluster.request("GET", services, {})["items"], RUN_SECONDS):
        raise RuntimeError("No run made a Service, as the example operator's do")


def scale(subjects: list[Subject], project: Project, options: argparse.Namespace) -> Results:
    def secret(number: int) -> None:
        body = {"metadata": {"name": f"unrelated-{number}"}, "stringData": {"key": "x" * 1000}}
        cluster.request("POST", "/api/v1/namespaces/default/secrets", body)

    few, many = options.resources // 10, options.resources
    resources = secrets = 0
    with rig.fresh_cluster(project) as cluster:
        for step in ((few, 0), (few, options.secrets), (many, options.secrets)):
            rig.in_parallel(lambda n: cluster.create(f"many-{n}"), range(resources, step[0]))
            rig.in_parallel(secret, range(secrets, step[1]))
            resources, secrets = step
            for subject in subjects:
                with rig.running(subject, project, cluster) as operator:
                    wait_for_work(cluster, operator)
                    seconds = time.monotonic() - operator.began
                    time.sleep(3)
                    memory = operator.pss([operator.main])
                name = f"{subject.name}, {resources} resources, {secrets} unrelated Secrets"
                yield name, {"first Service s": seconds, "main process MiB": memory}
                forget_dependents(cluster)


def forget_dependents(cluster: Cluster) -> None:
    """Remove the Services, so that the next operator has one to make whichever it starts with."""
    cluster.request("DELETE", f"/api/v1/namespaces/{cluster.namespace}/services", {})


def one_after_another(
    measure: Callable[[Subject, Project, argparse.Namespace], Figures],
) -> Scenario:
    return lambda subjects, project, options: (
        (subject.name, measure(subject, project, options)) for subject in subjects
    )


SCENARIOS: dict[str, Scenario] = {
    "latency": latency,
    "burst": one_after_another(burst),
    "idle": idle,
    "backlog": one_after_another(backlog),
    "scale": scale,
}


def ratios(figures: Figures, warm: Figures) -> dict[str, float]:
    """How many times better the warm engine does."""
    powers = {"median s": 1, "CPU s": 1, "a minute": -1}
    return {
        key: (float(figures[key]) / float(warm[key])) ** power
        for key, power in powers.items()
        if key in warm
    }


def show(name: str, figures: Figures, gains: dict[str, float]) -> None:
    cells = [
        f"{value if isinstance(value, str | int) else round(value, 2)} {key}"
        + (f" (warm is {gains[key]:.1f}x)" if key in gains else "")
        for key, value in figures.items()
    ]
    print(f"  {name}: {', '.join(cells)}", flush=True)


def compare(scenario: str, projects: list[Project], options: argparse.Namespace) -> None:
    every_gain: dict[tuple[str, str], list[float]] = {}
    for project in projects:
        subjects = subjects_of(options, project)
        print(f"\n{scenario}: {project.folder.name}, {options.workers} workers", flush=True)
        warm: Figures = {}
        for name, figures in SCENARIOS[scenario](subjects, project, options):
            gains = ratios(figures, warm)
            warm = figures if name == "warm" else warm
            show(name, figures, gains)
            for key, gain in gains.items():
                every_gain.setdefault((name, key), []).append(gain)
    if len(projects) > 1:
        print(f"\n{scenario}: the median over {len(projects)} operators")
        for (name, key), each in every_gain.items():
            print(f"  {name}: {key} (warm is {statistics.median(each):.1f}x)")


def shared_arguments(project: Project, workers: int) -> list[str]:
    return [
        "run",
        f"--watches-file={project.folder / project.watches}",
        f"--max-concurrent-reconciles={workers}",
        "--metrics-bind-address=0",
        "--health-probe-bind-address=127.0.0.1:0",
        "--graceful-shutdown-timeout=1s",
    ]


def trimtab_command(project: Project, workers: int) -> list[str]:
    own = ["--run-root={folder}/runs", "--metrics-api-port=0"]
    return [sys.executable, "-m", "trimtab", *shared_arguments(project, workers), *own]


def subjects_of(options: argparse.Namespace, project: Project) -> list[Subject]:
    subjects = [
        Subject(
            name,
            [*trimtab_command(project, options.workers), f"--engine={name}"],
            environment_of(Path(sys.prefix)),
            slow=name == "cold",
        )
        for name in options.engines
    ]
    if options.ansible_operator:
        command = [
            str(options.ansible_operator.absolute()),
            *shared_arguments(project, options.workers),
        ]
        environment = environment_of(options.ansible_operator_venv.absolute())
        subjects.append(Subject("ansible-operator", command, environment, slow=True))
    return subjects


@functools.cache
def environment_of(venv: Path) -> dict[str, str]:
    """Compile the environment's bytecode, as an image would have, and say what it holds."""
    compileall.compile_dir(Path(trimtab.__file__).parent, quiet=2)
    script = """
import compileall, importlib.metadata as m, importlib.util as u, platform
for package in ("ansible", "ansible_runner", "jinja2", "kubernetes", "yaml"):
    compileall.compile_dir(u.find_spec(package).submodule_search_locations[0], quiet=2)
print("Python", platform.python_version(), *(
    f"{name} {m.version(name)}" for name in ("ansible-core", "kubernetes")))
"""
    versions = subprocess.check_output([venv / "bin" / "python", "-c", script], text=True)
    print(f"{venv}: {versions.strip()}")
    return {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}"}


def add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--operator", type=Path, default=SITE, help="a folder; backlog and scale need the default")
    add("--watches", default=Project.watches, help="from that folder, like the other files")
    add("--crd", default=Project.crd)
    add("--sample", default=Project.sample)
    add("--manifest", action="append", default=[], help="objects to create first; may be repeated")
    add("--edit", default=Project.edit, help="the dotted spec key that latency sets")


def project_of(options: argparse.Namespace) -> Project:
    files = options.watches, options.crd, options.sample
    return Project(options.operator.absolute(), *files, options.edit, options.manifest)


def projects_in(listing: Path) -> list[Project]:
    return [
        Project(**entry | {"folder": listing.absolute().parent / entry["folder"]})
        for entry in yaml.safe_load(listing.read_bytes())
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("scenarios", nargs="+", choices=SCENARIOS)
    add("--engines", nargs="*", choices=["warm", "cold"], default=["warm", "cold"])
    add("--ansible-operator", type=Path, help="an ansible-operator binary to measure too")
    add("--ansible-operator-venv", type=Path, default=Path(sys.prefix), help="where its Ansible is")
    add_project_options(parser)
    add("--operators", type=Path, help="a list of operators, in place of those options")
    for flag, default, meaning in (
        ("workers", 2, "concurrent runs"),
        ("rounds", 5, f"rounds of edits: {WARM_EDITS_A_ROUND} for warm, 1 for each other"),
        ("burst", 300, "resources for the warm engine"),
        ("slow-burst", 10, "resources for the others"),
        ("idle-seconds", 600, "how long there is nothing to do"),
        ("backlog", 1000, "resources ahead of the new one"),
        ("patience", 60, "seconds to wait for the new one"),
        ("resources", 10_000, "resources at full scale"),
        ("secrets", 10_000, "unrelated Secrets"),
    ):
        add(f"--{flag}", type=int, default=default, metavar="N", help=f"{meaning} ({default})")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what was started is stopped
    projects = projects_in(options.operators) if options.operators else [project_of(options)]
    for scenario in options.scenarios:
        compare(scenario, projects, options)


if __name__ == "__main__":
    main()
