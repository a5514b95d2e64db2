"""Measure what the warm engine's patches of Ansible save, by leaving them out.

    python benchmarks/patches.py --operator FOLDER                 each patch in turn
    python benchmarks/patches.py --operator FOLDER imports a+b     one patch, and a group

Reruns that lack a patch take turns with reruns that have them all, so both meet the same machine.
The figure is the CPU time of a run's processes that the patch saves, as a share of the time
without it, with its standard error.
"""

import argparse
import contextlib
import itertools
import math
import os
import signal
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import reconcile
import reconcile_rig as rig
from patches_probe import PRELOADING

from trimtab.engine.warm import accelerators

BASELINE = "nothing"
GROUPS_TO_A_BASELINE = 4
NEAREST_BASELINES = 4
SITECUSTOMIZE = """
import sys
if "trimtab.engine.jobs.server" in sys.orig_argv:
    import patches_probe
    patches_probe.attach({groups!r}, {log!r})
"""


@contextlib.contextmanager
def runner(
    groups: Sequence[str], log: Path, project: rig.Project, places: Sequence[rig.Cluster]
) -> Iterator[rig.Operator]:
    """A runner whose runs lack each of `groups` in turn, with a worker for each namespace."""
    with tempfile.TemporaryDirectory() as folder:
        hook = SITECUSTOMIZE.format(groups=groups, log=str(log))
        Path(folder, "sitecustomize.py").write_text(hook)
        folders = folder, str(Path(__file__).absolute().parent), os.environ.get("PYTHONPATH")
        environment = {
            **reconcile.environment_of(Path(sys.prefix)),
            "PYTHONPATH": os.pathsep.join(filter(None, folders)),
            "WATCH_NAMESPACE": ",".join(place.namespace for place in places),
        }
        command = reconcile.trimtab_command(project, len(places))
        subject = rig.Subject("warm", command, environment, slow=False)
        with rig.running(subject, project, places[0]) as operator:
            yield operator


def measure(groups: Sequence[str], options: argparse.Namespace, log: Path) -> str:
    apart = [group for group in groups if set(group.split("+")) & set(PRELOADING)]
    turns = []
    for number, group in enumerate(group for group in groups if group not in apart):
        turns += [group] if number % GROUPS_TO_A_BASELINE else [BASELINE, group]
    plans = [(turns or [BASELINE], options.workers), *(([group], 1) for group in apart)]
    project = reconcile.project_of(options)
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(rig.fresh_cluster(project))
        lanes = []
        for cycle, workers in plans:
            places = [cluster.in_new_namespace() for _ in range(workers)]
            operator = stack.enter_context(runner(cycle, log, project, places))
            edits = math.ceil(options.rounds * len(cycle) / workers)
            lanes += [(place, operator, edits) for place in places]
        editors = {}

        def begin(lane: int) -> None:
            editors[lane] = reconcile.Editor(*lanes[lane][:2], project.edit)

        def rerun(lane: int) -> None:
            for _ in range(lanes[lane][2]):
                editors[lane].edit()

        rig.in_parallel(begin, range(len(lanes)))
        log.write_text("")  # first runs create objects, and fill the engine's memo
        rig.in_parallel(rerun, range(len(lanes)))
        return log.read_text()  # before the processes that wait for a next run add their lines


def report(groups: Sequence[str], log: str) -> None:
    runs = [(group, float(value)) for group, value in map(str.split, log.splitlines())]
    whole = {place: seconds for place, (group, seconds) in enumerate(runs) if group == BASELINE}

    def whole_near(place: int) -> float:
        """A machine's speed drifts, so a run is held against the baselines that ended near it."""
        nearest = sorted(whole, key=lambda other: abs(other - place))[:NEAREST_BASELINES]
        return statistics.mean(whole[other] for other in nearest)

    print(f"With every patch: {statistics.mean(whole.values()):.2f} s in {len(whole)} runs")
    for group in groups:
        saved = [1 - whole_near(at) / run[1] for at, run in enumerate(runs) if run[0] == group]
        error = statistics.stdev(saved) / math.sqrt(len(saved))
        print(f"  {statistics.mean(saved):6.1%} ± {error:5.1%}  {group}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", help="patches to leave out; join a group with +")
    reconcile.add_project_options(parser)
    parser.add_argument("--rounds", type=int, default=10, help="reruns without each (10)")
    parser.add_argument("--workers", type=int, default=2, help="reruns at a time (2)")
    options = parser.parse_args()
    groups = options.groups or [n for n in accelerators.NAMES if n not in accelerators.GUARDS]
    named = set(itertools.chain.from_iterable(group.split("+") for group in groups))
    if unknown := named - set(accelerators.NAMES):
        parser.error(f"no such patch: {', '.join(sorted(unknown))}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what was started is stopped
    with tempfile.NamedTemporaryFile(prefix="patches-") as log:
        report(groups, measure(groups, options, Path(log.name)))


if __name__ == "__main__":
    main()
