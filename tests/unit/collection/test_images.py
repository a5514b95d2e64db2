"""Replacing images wherever containers name them, and nothing else."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.images import with_images
from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.release import Release
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import Manifest
from support.collection_objects import workload

IMAGES = {"redis": "new/redis:2", "example.com/db": "new/db:2"}


def rewritten(**container):
    users = [Manifest(workload("user", image=name)) for name in IMAGES]
    release = with_images(Release([Manifest(workload("a", **container)), *users]), IMAGES)
    return release.manifests[0].content


@pytest.mark.parametrize("suffix", ["", ":1.0", "@sha256:ab", ":1.0@sha256:ab"])
def test_images_are_matched_without_their_tag(suffix):
    original = Release([Manifest(workload("a", image=f"localhost:5000/app{suffix}"))])
    (changed,) = with_images(original, {"localhost:5000/app": "new:2"}).manifests
    assert changed.content == workload("a", image="new:2")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("RELATED_IMAGE_CACHE", "redis", "new/redis:2"),
        ("CACHE", "redis:7.2-alpine", "new/redis:2"),
        ("OPERAND", "example.com/db", "new/db:2"),
        ("OPERAND", "example.com/db:15@sha256:ab", "new/db:2"),
        ("VERSIONS", "1=example.com/db:1\n2=other/db:2\n", "1=new/db:2\n2=other/db:2\n"),
        ("IMAGES", "redis:7, example.com/db:1", "new/redis:2, new/db:2"),
        ("BACKEND", "redis", None),
        ("ADDRESS", "redis:6379", None),
        ("ADDRESS", "redis://redis:6379/0", None),
        ("HOME_PAGE", "https://example.com/db", None),
        ("NOTE", "built from example.com/db:1 by us", None),
        ("IMAGE", "example.com/db-tools:1", None),
        ("IMAGE", "mirror/example.com/db:1", None),
        ("IMAGE_REPOSITORY", "example.com/db", None),
        ("IMAGE_PULL_SECRET", "redis", None),
    ],
)
def test_a_variable_changes_only_if_it_names_an_image(name, before, after):
    expected = workload("a", env=[{"name": name, "value": after or before}])
    assert rewritten(env=[{"name": name, "value": before}]) == expected


def test_a_key_with_a_tag_is_an_image_wherever_it_stands():
    before, after = (workload("a", args=[f"--db={image}"]) for image in ("postgres:16", "new:2"))
    (changed,) = with_images(Release([Manifest(before)]), {"postgres:16": "new:2"}).manifests
    assert changed.content == after


def test_arguments_change_only_if_they_name_an_image():
    before = ["redis", "--image", "redis", "--db=example.com/db:1", "--store", "redis", 7]
    after = ["redis", "--image", "new/redis:2", "--db=new/db:2", "--store", "redis", 7]
    assert rewritten(command=before, args=[*before]) == workload("a", command=after, args=after)


def test_hooks_count_and_a_part_that_aliases_share_is_replaced_once():
    env = [{"name": "IMAGE", "value": "a:1"}]
    shared = workload("hook", image="b:1", env=env, pod={"initContainers": [{"env": env}]})
    (hook,) = with_images(Release(hooks=[Manifest(shared)]), {"a": "b:2", "b": "c:2"}).hooks
    (container,) = hook.content["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["env"][0]["value"]) == ("c:2", "b:2")


@pytest.mark.parametrize(
    ("images", "words"),
    [({"ap": "new:2"}, "no container uses ap; .* localhost/app"), ({"a": None}, "full reference")],
)
def test_a_mistaken_entry_is_refused(images, words):
    with pytest.raises(InputError, match=words):
        with_images(Release([Manifest(workload("a"))]), images)
