"""`trimtab init`: the names that it takes, and what it leaves on the disk."""

import re

import pytest
import yaml
from click.testing import CliRunner

from support.scaffold import Scaffold
from trimtab.cli.init import init
from trimtab.errors import TrimtabError
from trimtab.tools.scaffold.names import Names

pytestmark = pytest.mark.usefixtures("kustomize")

GOOD = {"kind": "Site", "group": "apps.example.com", "version": "v1"}


def run_init(folder):
    arguments = [str(folder), "--kind=Site", "--group=apps.example.com"]
    return CliRunner().invoke(init, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("kind", "plural"),
    [
        ("Site", "sites"),
        ("Policy", "policies"),
        ("HTTPProxy", "httpproxies"),
        ("Gateway", "gateways"),
        ("Redis", "redises"),
        ("Mesh", "meshes"),
        ("Y", "ys"),
    ],
)
def test_plurals(kind, plural):
    assert Names.choose(**GOOD | {"kind": kind}).plural == plural


@pytest.mark.parametrize(
    ("option", "value", "blamed"),
    [
        *(("kind", bad, "kind") for bad in ("", "site", "My Site", "Sité", "A/..", "{{ x }}")),
        ("kind", "A" * 60, "kind"),
        ("kind", "A" * 50, "name"),
        ("kind", "Kube", "name"),
        *(("group", bad, "group") for bad in ("apps", "Example.com", "a.com/v1", "a..com")),
        *(("group", bad, "group") for bad in ("apps.k8s.io", "kubernetes.io", "a.com\nb: c")),
        ("group", "a." * 124 + "com", "group"),
        ("version", "1", "version"),
        ("plural", "Sites", "plural"),
        ("name", "site_operator", "name"),
        ("name", "kube", "name"),
    ],
)
def test_a_bad_name_is_blamed_on_one_option(option, value, blamed):
    with pytest.raises(TrimtabError) as raised:
        Names.choose(**GOOD | {option: value})
    assert re.findall(r"(?m)^--(\w+): ", str(raised.value)) == [blamed]


@pytest.mark.parametrize("kind", ["No", "Y", "Null", "True", "Policy", "HTTPProxy", "A" * 47])
def test_names_stay_text(tmp_path, kind):
    scaffold = Scaffold(tmp_path, kind, "1.5", plural="on", name="off")
    (watch,) = yaml.safe_load((tmp_path / "watches.yaml").read_text())
    assert (watch["group"], watch["kind"], watch["role"]) == ("1.5", kind, kind.lower())
    spec = yaml.safe_load((tmp_path / "config/crd.yaml").read_text())["spec"]
    assert (spec["group"], spec["names"]) == ("1.5", {"kind": kind, "plural": "on"})
    for file in tmp_path.rglob("*.y*ml"):
        # kubectl, unlike PyYAML, takes a bare y or n for a boolean too.
        assert not re.search(r"(?im)[:\[] ?(y|n|no|on|off|null|1\.5)\]?$", file.read_text()), file
        assert "<<" not in file.read_text()
    assert scaffold.findings() == []


def test_any_folder_name_will_do(tmp_path):
    folder = tmp_path / "new" / "my {{ operator }} é"
    result = run_init(folder)
    assert sorted(result.stdout.splitlines()) == sorted(
        str(path) for path in folder.rglob("*") if path.is_file()
    )
    assert f"cd '{folder}'" in result.stderr


def test_other_files_may_share_the_folder(tmp_path):
    (tmp_path / "LICENSE").write_text("mine")
    assert run_init(tmp_path).exit_code == 0
    assert (tmp_path / "LICENSE").read_text() == "mine"


@pytest.mark.parametrize("obstacle", ["watches.yaml", "README.md", "roles"])
def test_with_a_file_in_the_way_nothing_is_written(tmp_path, obstacle):
    (tmp_path / obstacle).write_text("mine")
    with pytest.raises(TrimtabError, match=f"Nothing was written.*{obstacle}"):
        run_init(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(obstacle, "mine")]


def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "watches.yaml").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(TrimtabError, match="Nothing was written"):
        run_init(tmp_path)
    assert not (tmp_path / "elsewhere").exists()
