"""More watches than a container has descriptors for, or could start at once."""

import sys

import pytest

ROLE = "- debug: {msg: hello}"
KINDS = [f"Thing{letter}" for letter in "abcdefghijkl"]


def limited(descriptors):
    return ["sh", "-c", f'ulimit -n {descriptors}; exec "$@"', "-", sys.executable, "-m", "trimtab"]


@pytest.mark.slow
def test_1200_watches_take_turns_within_1024_descriptors(cluster, project):
    for kind in KINDS:
        project.watch(ROLE, kind)
    # A namespace need not exist to be watched.
    namespaces = [*(f"{project.namespace}-{number}" for number in range(99)), project.namespace]
    operator = project.start(command=limited(1024), WATCH_NAMESPACE=",".join(namespaces))

    operator.wait_ready()
    for thing in [project.create(kind=kind) for kind in (KINDS[0], KINDS[-1])]:
        operator.wait_success(thing)
    assert operator.metric("trimtab_watch_up") == 1200
    assert len(operator.logs("Watches take turns")) == 1
    assert not operator.logs("Cannot watch")


def test_a_cluster_scoped_kind_is_watched_once(cluster, project):
    project.watch(ROLE, definition={"scope": "Cluster"})
    namespaces = ",".join(f"{project.namespace}-{number}" for number in range(50))
    operator = project.start(WATCH_NAMESPACE=namespaces).wait_ready()

    operator.wait_success(project.create())
    assert operator.metric("rest_client_requests_total", method="GET") < 50
