"""An operator built FROM the image is installed by the role, and reconciles: molecule/image."""

import shutil
from importlib.resources import files

import yaml

from support.collection import ROOT, run_molecule


def test_molecule_scenario(node, base_image, tmp_path):
    context = shutil.copytree(ROOT / "molecule/image/operator", tmp_path / "context")
    # The build installs the copy of kubernetes.core that the tests have, not one from Galaxy.
    requirement = {"collections": [{"source": "/mnt/kubernetes.core", "type": "dir"}]}
    (context / "requirements.yml").write_text(yaml.safe_dump(requirement))
    collection = files("ansible_collections.kubernetes") / "core"
    image = node.images.build_folder(
        "localhost/report-operator:1",
        context,
        f"--build-arg=BASE_IMAGE={base_image}",
        f"--volume={collection}:/mnt/kubernetes.core:ro",
    )

    done = run_molecule("image", tmp_path, node.cluster, {"MOLECULE_OPERATOR_IMAGE": image})

    assert done.stdout.count("All assertions passed") == 2
