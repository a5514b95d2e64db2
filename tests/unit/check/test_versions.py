from importlib.metadata import version
from pathlib import Path

import pytest

from trimtab.tools.check.findings import Place
from trimtab.tools.check.versions import check_ansible_version


@pytest.mark.core
def test_any_ansible_but_the_images_is_named():
    here = version("ansible-core")
    said = [each.message for each in check_ansible_version(Place(Path("Containerfile")))]
    if here.startswith("2.18."):
        assert said == []
    else:
        assert f"{here} here and 2.18 in Trimtab's image" in said[0]
