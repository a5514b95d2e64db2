"""A clock that is set back, or forward, while the runner is at work."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509 import verification

from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.root import RunRoot
from trimtab.system.certificates import issue, new_authority


@pytest.mark.parametrize("days", [-2, -20_000, 20_000])
def test_the_runners_own_certificates_hold_at_any_time(days):
    authority = new_authority("test")
    certificate = issue(authority, "test", hosts=["localhost"]).certificate
    policy = verification.PolicyBuilder().store(verification.Store([authority.certificate]))
    verifier = policy.time(datetime.now(UTC) + timedelta(days)).build_server_verifier(
        x509.DNSName("localhost")
    )
    assert verifier.verify(certificate, [])[0] == certificate


async def test_rotation_keeps_the_last_runs_whatever_their_times(tmp_path):
    artifacts = Artifacts(root := RunRoot(tmp_path), max_size=0)
    folder = tmp_path / "group/v1/Kind/namespace/name/artifacts"
    for name, second in (("1", 900), ("2", 901), ("3", 1), ("4", 2)):
        (folder / name).mkdir(parents=True)
        os.utime(folder / name, (second, second))
        artifacts.add(folder / name, keep=2)
        assert await artifacts.make_room() is None
    assert sorted(each.name for each in folder.iterdir()) == ["3", "4"]
    await artifacts.close()
    await root.release()
