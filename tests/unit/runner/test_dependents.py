"""Which kinds a run may take for followed."""

from types import SimpleNamespace

import pytest

from trimtab.controller.watch import dependents
from trimtab.model.objects import GVK

CONFIG_MAP = GVK("", "v1", "ConfigMap")


@pytest.mark.parametrize(("watched", "known"), [("", [(CONFIG_MAP, "shop")]), ("shop", [])])
async def test_a_read_across_namespaces_does_not_stand_in_for_a_namespaces_own_watch(
    monkeypatch, watched, known
):
    """An operator that is confined to a namespace may be refused the wider watch."""
    monkeypatch.setattr(dependents, "_SYNC_PATIENCE", 0)
    unused = SimpleNamespace(client=None, discovery=None, turns=None)  # no informer is started
    following = dependents.Dependents(unused, [], [watched], None, (), lambda *_: None)
    await following.follow(CONFIG_MAP, "")
    assert following.known_in("shop") == known
    await following.follow(CONFIG_MAP, "shop")
    assert following.known_in("shop") == [(CONFIG_MAP, "shop")]
