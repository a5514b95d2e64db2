from contextlib import closing

import pytest

from support.chaos import RESOURCES, SECONDS_TO_SETTLE, Chaos

pytestmark = pytest.mark.slow


@pytest.mark.timeout(SECONDS_TO_SETTLE + 200)
@pytest.mark.parametrize("flags", [[], ["--shards=6"]], ids=["leader", "shards"])
def test_no_change_is_lost_and_no_runs_overlap(project, flags):
    with closing(Chaos(project, 2, *flags)) as chaos:
        chaos.rage(["pause", "kill", "blackhole"])
        assert len(chaos.check()) > RESOURCES
