import os
import random
from dataclasses import replace

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.controller.skipping import rules
from trimtab.controller.skipping.census import Census
from trimtab.controller.skipping.receipt import LastRun, Receipt
from trimtab.controller.skipping.store import Store
from trimtab.model import answers
from trimtab.model.cause import Version
from trimtab.model.footprint import ABSENT, UNANSWERED, Doubt, Footprint, Read, Right, Write
from trimtab.model.objects import CONFIG_MAP, Key
from trimtab.run.messages import Report
from trimtab.run.verdict import Verdict
from trimtab.run.verdict.judge import Recap
from trimtab.system.trees import Trees

KEY, LOG = Key(CONFIG_MAP, "web", "a"), Right("get", "", "pods/log", "web")
QUIET = Report(Verdict(True, "", (), Recap(3, 0, 0, 0, "")), 1)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"verdict": Verdict(False, "", (), QUIET.verdict.recap)}, "failed"),
        ({"verdict": Verdict(True, "", (), Recap(3, 1, 0, 0, ""))}, "changed something"),
        ({"footprint": Footprint(writes={Write("updated", KEY): "1"})}, "changed something"),
        ({"footprint": Footprint(complete=False)}, "could be noted"),
        ({"footprint": Footprint(reads={Read(*KEY): UNANSWERED})}, "ConfigMap web/a"),
        ({"footprint": Footprint(rights={LOG: ["Tail"]}, doubt=Doubt("read", LOG))}, '"Tail" read'),
    ],
)
def test_which_runs_stand_for_no_other(changes, reason):
    assert rules.hindrance(QUIET) == ""
    assert reason in rules.hindrance(replace(QUIET, **changes))


def test_of_a_resource_only_the_runners_own_bookkeeping_does_not_count():
    def digest(metadata=None, running=None, **status):
        conditions = [{"type": "Running", "status": "True", **(running or {})}]
        metadata = {"name": "a", "uid": "1", **(metadata or {})}
        return rules.of_resource(
            {"metadata": metadata, "status": {"conditions": conditions, **status}}
        )

    own = {"resourceVersion": "9", "managedFields": [{}], "annotations": {"trimtab/paused": "no"}}
    assert digest() == digest(own, {"ansibleResult": {"ok": 1}}, trimtab={"a": 1})
    others = [
        digest({"uid": "2"}),
        digest({"finalizers": ["a"]}),
        digest(None, {"status": "False"}),
    ]
    assert len({digest(), digest(phase="Up"), *others}) == 5


def test_a_pods_identity_is_known_by_name_or_by_value():
    environment = {
        "MY_POD_IP": "1",
        "NODE_NAME": "n",
        "ME": "op-1",
        "POD_NAMESPACE": "web",
        "A": "",
    }
    assert rules.identity_in(environment, "op-1") == {"MY_POD_IP", "NODE_NAME", "ME"}


@pytest.mark.parametrize("seed", range(20))
def test_a_census_answers_as_a_paged_list_would(seed):
    chance = random.Random(seed)
    found = [
        {
            "metadata": {
                "name": f"o{n}",
                "uid": f"u{n}",
                "resourceVersion": str(n + 1),
                "namespace": chance.choice("ab"),
                "labels": {key: chance.choice("xy") for key in "kl" if chance.random() < 0.7},
            }
        }
        for n in range(12)
    ]
    (census := Census()).add(found)
    for text in ("", "k=x", "k=x,l=y", "k in (x,y)", "!k", "k!=x", "m=x"):
        read = Read(CONFIG_MAP, chance.choice(["", "a", "c"]), "", Selector.parse(text))
        versions = [
            Version.of(obj)
            for obj in chance.sample(found, len(found))
            if read.namespace in ("", obj["metadata"]["namespace"])
            and read.selector.matches(obj["metadata"]["labels"])
        ]
        for own in ("u1", "u2", "another"):
            first_page = answers.of_list(versions[:2], but=own)
            assert census.answer(read, own) == answers.of_list(versions[2:], first_page, but=own)
    assert census.answer(Read(CONFIG_MAP, found[3]["metadata"]["namespace"], "o3"), "") == "4"
    assert census.answer(Read(CONFIG_MAP, "c", "o3"), "") == ABSENT


async def test_a_receipt_opens_only_with_its_key_and_for_its_resource():
    class Cluster:
        def __init__(self, letter):
            self.secret = {"metadata": {}, "data": {"key": letter * 43 + "="}}

        async def find(self, path):
            return self.secret

    ours, theirs = (Store(Cluster(letter), "home", "") for letter in "AQ")
    for store in (ours, theirs):
        await store.unlock(lambda: None)
    reads = {Read(*KEY, Selector.parse("a=b,!c"), "d=e"): "7"}
    places = [(CONFIG_MAP, "web")]
    receipt = Receipt(LastRun("1", "", 2), {"a": "b"}, reads, {}, [LOG], places, ["/a"], [])
    sealed = ours.seal(KEY, receipt)
    assert ours.open(KEY, sealed) == receipt
    assert ours.open(KEY._replace(name="b"), sealed) is None
    for text in (theirs.seal(KEY, receipt), sealed[:-8], "", "é"):
        assert ours.open(KEY, text) is None


def test_a_tree_goes_by_names_and_content(tmp_path):
    trees, root, file = Trees(), tmp_path / "role", tmp_path / "linked"
    seen = [trees.look_at(str(root)).digest]
    for change in (
        root.mkdir,
        lambda: (root / "loop").symlink_to(root),
        lambda: os.mkfifo(root / "pipe"),
        lambda: (file.write_text("a"), (root / "file").symlink_to(file)),
        lambda: file.write_text("bb"),
        lambda: (root / "file").rename(root / "other"),
    ):
        change()
        seen.append(trees.look_at(str(root)).digest)
    assert len(set(seen)) == len(seen)
    os.utime(file, (0, 0))
    (root / "__pycache__").mkdir()
    assert trees.look_at(str(root)).digest == Trees().look_at(str(root)).digest == seen[-1]
