"""`trimtab check` compares the CRD with its role, the image with the watches, and two commits."""

import pytest
import yaml

from trimtab.errors import TrimtabError
from trimtab.tools.check.compatibility import compare
from trimtab.tools.check.findings import Place
from trimtab.tools.check.manifests import Manifest

CRD, TASKS = "config/crd.yaml", "roles/site/tasks/main.yml"
FIELDS = """\
                maxSize: {type: integer, default: 3}
                db: {type: object, properties: {hostName: {type: string}, port: {type: integer}}}
                defaultsFrom:
"""


def said(scaffold, check):
    return [f"{f.severity}: {f.message}" for f in scaffold.findings() if f.check == check]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("debug: {msg: '{{ max_size }} {{ db | to_json }}'}", []),
        ("{meta: noop, when: [max_size > 1, db.port and db['host_name']]}", []),
        ("debug: {msg: '{{ _apps_example_com_site_spec.maxSize }} {{ db.get(\"x\") }}'}", []),
        ("debug: {msg: '{{ _apps_example_com_site.spec | to_json }}'}", []),
        ("{debug: {msg: '{{ lookup(\"vars\", item) }}'}, loop: [max_size, db]}", []),
        ("include_role: {name: some.collection.role}", []),
        ("{name: max_size, debug: {var: db}}", ["reads spec.maxSize"]),
        ("{debug: {msg: '{{ max_size + db.port }}'}, when: db is defined}", ["spec.db.hostName"]),
        ("debug: {msg: '{{ max_size | default(4) }} {{ db }}'}", ["defaults to 3, but to 4"]),
        ("debug: {msg: '{{ max_size }} {{ db }} {{ db.user }}'}", ["db.user is read here"]),
        ("debug: {msg: '{{ maxSize }} {{ db }}'}", ["reads spec.maxSize", "maxSize is read here"]),
        ("{debug: {msg: '{% for a in b %}{{ a, db, max_size }}{% endfor %}'}, vars: {b: []}}", []),
    ],
)
def test_a_crd_against_its_role(scaffold, task, expected):
    scaffold.replace(CRD, "                defaultsFrom:\n", FIELDS)
    scaffold.append(TASKS, f"- {task}\n")
    found = said(scaffold, "variables")
    assert len(found) == len(expected), found
    assert all(
        w in each and each.startswith("warning") for w, each in zip(expected, found, strict=True)
    )


def test_a_role_s_defaults_and_templates(scaffold):
    (scaffold.folder / "roles/site/meta/argument_specs.yml").unlink()
    scaffold.replace(CRD, "                defaultsFrom:\n", FIELDS)
    scaffold.append("roles/site/defaults/main.yml", "max_size: 5\ntier: web\n")
    scaffold.write("roles/site/templates/a.j2", "{{ max_size }} {{ db }} {{ tier }}")
    differing, pruned = said(scaffold, "variables")
    assert "defaults to 3, but to 5 in roles/site/defaults/main.yml:5" in differing
    assert "would prune tier" in pruned


def test_a_required_option_that_is_pruned_is_an_error(kustomized):
    kustomized.declare("size: {required: true}")
    kustomized.expect(("error", "roles/site/meta/argument_specs.yml", "size", "would prune"))


@pytest.mark.parametrize(
    ("steps", "ignored", "expected"),
    [
        ("COPY . .", "", ""),
        ('COPY ["./play*/", "playbooks/"]\nADD roles/site/ $HOME/roles/site/', "*.md", ""),
        ("COPY --from=source /src/ ./", "", ""),
        ("COPY . .", "*\n!roles\n!playbooks\n!*.yaml", ""),
        (
            "COPY roles/ roles/",
            "",
            "error: Dockerfile does not copy the playbook playbooks/site.yml",
        ),
        ("COPY playbooks/ playbooks/\n# COPY roles/ roles/", "", "not copy the role roles/site"),
        ("COPY playbooks/ playbooks/\nCOPY roles/* roles/", "", "to /opt/ansible/roles, where"),
        ("COPY playbooks/ $HOME\nCOPY roles roles", "", "to /opt/ansible/site.yml"),
        ("COPY playbooks/site.yml playbooks/\nCOPY up/HERE/roles roles", "", ""),
        ("COPY . .", "**/site.yml", ".dockerignore keeps the playbook"),
        ("COPY roles roles\nRUN tar xf playbooks.tar", "", "warning: Dockerfile does not copy"),
    ],
)
def test_what_the_image_gets(scaffold, steps, ignored, expected):
    start = "FROM scratch AS source\nCOPY . /src\nFROM trimtab\nCOPY watches.yaml .\n"
    scaffold.as_operator_sdk().write(
        "Dockerfile", f"{start}{steps}\n".replace("HERE", scaffold.folder.name)
    )
    scaffold.write(".dockerignore", ignored)
    found = [each for each in said(scaffold, "image") if "calls" not in each]
    assert [expected in each for each in found] == [True] * bool(expected), found


def crd(field="{type: string}", versions=("v1",), scope="Namespaced"):
    spec = {"type": "object", "properties": {"a": yaml.safe_load(field)} if field else {}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    listed = [{"name": v, "storage": v == versions[-1], "schema": schema} for v in versions]
    return [Manifest({"metadata": {"name": "a"}, "spec": {"scope": scope, "versions": listed}})]


OBJECT = "type: object, properties: {b: {type: string}}"


@pytest.mark.parametrize(
    ("before", "after", "severities"),
    [
        (crd(""), crd(), ""),
        (crd(), crd(""), "error"),
        (crd(), [], "error"),
        (crd(), crd(scope="Cluster"), "error"),
        (crd(), crd(versions=["v2"]), "error"),
        (crd(), crd(versions=["v1", "v2"]), ""),
        (crd(versions=["v1", "v2"]), crd(versions=["v2"]), "warning"),
        (crd(), crd("{type: integer}"), "error"),
        (crd(), crd("{x-kubernetes-int-or-string: true, description: New}"), ""),
        (crd("{type: integer}"), crd("{type: number}"), ""),
        (crd(), crd("{type: string, enum: [a]}"), "error"),
        (crd("{enum: [a, b]}"), crd("{enum: [a]}"), "error"),
        (crd("{enum: [a]}"), crd("{enum: [a, b], maxLength: 1}"), ""),
        (crd("{maximum: 5}"), crd("{maximum: 4}"), "error"),
        (crd("{minimum: 5}"), crd("{minimum: 4, minLength: 0}"), ""),
        (crd(), crd("{type: string, pattern: a}"), "error"),
        (crd("{pattern: a}"), crd("{pattern: a|b}"), "warning"),
        (crd(), crd("{type: string, x-kubernetes-validations: [{rule: a}]}"), "warning"),
        (crd(f"{{{OBJECT}}}"), crd(f"{{{OBJECT}, required: [b]}}"), "error"),
        (crd(""), crd(f"{{{OBJECT}, required: [b]}}"), ""),
        (
            crd("{type: object}"),
            crd("{type: object, required: [b], properties: {b: {default: 1}}}"),
            "",
        ),
        (
            crd(f"{{{OBJECT}, x-kubernetes-preserve-unknown-fields: true}}"),
            crd(f"{{{OBJECT}}}"),
            "error",
        ),
        (crd(f"{{items: {{{OBJECT}}}}}"), crd("{items: {type: object}}"), "error"),
    ],
)
def test_changes_to_a_crd(before, after, severities):
    assert [
        each.severity for each in compare(before, after, "v1", Place("a"))
    ] == severities.split()


def test_since_a_commit(kustomized):
    with pytest.raises(TrimtabError, match="--since HEAD: not a git repository"):
        kustomized.findings(since="HEAD")
    kustomized.commit()
    (kustomized.folder / CRD).rename(kustomized.folder / "config/moved.yaml")
    kustomized.replace("config/kustomization.yaml", "crd.yaml", "moved.yaml")
    kustomized.replace("config/moved.yaml", "type: string\n", "type: string # same\n")
    kustomized.replace(
        "config/moved.yaml", "type: array", "type: array\n" + " " * 18 + "maxItems: 1"
    )
    finding = ("error", "config/moved.yaml", "maxItems", "spec.settings now has maxItems 1")
    kustomized.expect(finding, since="HEAD")
    with pytest.raises(TrimtabError, match="no such commit"):
        kustomized.findings(since="--output=x")


def test_a_first_schema_is_said_to_be_the_resource_s():
    def crd(**version):
        spec = {"versions": [{"name": "v1", "storage": True, **version}]}
        return [Manifest({"metadata": {"name": "things.example.com"}, "spec": spec})]

    typed = crd(schema={"openAPIV3Schema": {"type": "object"}})
    (found,) = compare(crd(), typed, "v0.1.0", Place(CRD))
    assert "in v1, the resource took any value" in found.message
