"""Measure what the warm engine's patches of Ansible save, by leaving them out.

    python benchmarks/patches.py --operator FOLDER                 each patch in turn
    python benchmarks/patches.py --operator FOLDER imports a+b     one patch, and a group

There is a runner for each group, which lacks it, and two that lack nothing. In each round they
all rerun at the same time, so that a machine whose speed drifts is the same for all of them.
The figure is the CPU time that the group saves, as a share of the time without it, with its
standard error. The line for `nothing` sets the two whole runners against each other.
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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import reconcile
import reconcile_rig as rig

from trimtab.engine.warm import accelerators

NOTHING = "nothing"
SITECUSTOMIZE = """
import sys
if "trimtab.engine.jobs.server" in sys.orig_argv:
    from trimtab.engine.warm import accelerators
    accelerators.NAMES = {names!r}
"""


def patches_without(group: str) -> tuple[str, ...]:
    names = group.split("+")
    names += [other for name in names for other in accelerators.SERVED_BY.get(name, ())]
    return tuple(name for name in accelerators.NAMES if name not in names)


@contextlib.contextmanager
def editor_without(
    group: str, project: rig.Project, place: rig.Cluster
) -> Iterator[reconcile.Editor]:
    with tempfile.TemporaryDirectory() as folder:
        hook = SITECUSTOMIZE.format(names=patches_without(group))
        Path(folder, "sitecustomize.py").write_text(hook)
        environment = {
            **reconcile.environment_of(Path(sys.prefix)),
            "PYTHONPATH": os.pathsep.join(filter(None, (folder, os.environ.get("PYTHONPATH")))),
            "PYTHONHASHSEED": "0",  # or each runner would have a luck of its own
            "WATCH_NAMESPACE": place.namespace,
        }
        subject = rig.Subject(group, reconcile.trimtab_command(project, 1), environment, slow=False)
        with rig.running(subject, project, place) as operator:
            yield reconcile.Editor(place, operator, project.edit)


def measure(groups: Sequence[str], options: argparse.Namespace) -> list[list[float]]:
    """Give the seconds of each rerun, for each group."""
    project = reconcile.project_of(options)
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(rig.fresh_cluster(project))
        starting = [editor_without(group, project, cluster.in_new_namespace()) for group in groups]
        with ThreadPoolExecutor(3) as pool:
            editors = list(pool.map(stack.enter_context, starting))
        with ThreadPoolExecutor(1 if options.to_the_verdict else len(editors)) as pool:
            for _ in range(1 + options.rounds):
                list(pool.map(reconcile.Editor.edit, editors))
    # The first rerun meets code that creating the objects did not, and remembers it.
    return [(each.seconds if options.to_the_verdict else each.cpu_seconds)[1:] for each in editors]


def report(groups: Sequence[str], options: argparse.Namespace) -> None:
    first, second, *others = measure([NOTHING, NOTHING, *groups], options)
    whole = list(map(statistics.mean, zip(first, second, strict=True)))
    print(f"With every patch: {statistics.median(whole):.2f} s in {options.rounds} rounds")
    print(f"  {saving(first, second)}  {NOTHING}")
    for group, lacking in zip(groups, others, strict=True):
        print(f"  {saving(whole, lacking)}  {group}")


def saving(whole: Sequence[float], lacking: Sequence[float]) -> str:
    saved = [1 - fast / slow for fast, slow in zip(whole, lacking, strict=True)]
    return f"{statistics.mean(saved):6.1%} ± {statistics.stdev(saved) / math.sqrt(len(saved)):4.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", help="patches to leave out; join a group with +")
    reconcile.add_project_options(parser)
    parser.add_argument("--rounds", type=int, default=10, help="reruns without each (10)")
    parser.add_argument(
        "--to-the-verdict",
        action="store_true",
        help="measure the time to the verdict instead, for which the runners take turns",
    )
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2, to give an error")
    groups = options.groups or [n for n in accelerators.NAMES if n not in accelerators.GUARDS]
    named = set(itertools.chain.from_iterable(group.split("+") for group in groups))
    if unknown := named - set(accelerators.NAMES):
        parser.error(f"no such patch: {', '.join(sorted(unknown))}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what was started is stopped
    report(groups, options)


if __name__ == "__main__":
    main()
