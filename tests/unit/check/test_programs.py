"""What a Containerfile calls, against what the image has."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.tools.check.programs import check_programs
from trimtab.tools.check.recipe import instructions, operator_stages

BASE = "FROM quay.io/operator-framework/ansible-operator:v1.42.3\n"


def named(recipe):
    findings = [
        each
        for stage in operator_stages(instructions(None, recipe))
        for each in check_programs(stage)
    ]
    return " ".join(re.search(r"`(.*)`|python3-\w+", each.message)[0] for each in findings)


@pytest.mark.parametrize(
    ("steps", "lacking"),
    [
        ("RUN yum update -y && yum clean all\nRUN yum install -y git\nRUN git --version", "`yum`"),
        ("COPY a.repo /etc/yum.repos.d/\nRUN rm -r /var/cache/dnf; dnf update", "`dnf`"),
        ("run set -e \\\n  # why\n\n  && A=1 /usr/bin/wget -O- x | tar xz", "`wget` `tar`"),
        ("RUN true \\\r\n && unzip a.zip\r\n", "`unzip`"),
        ("RUN --mount=type=cache,target=/c apt-get update", "`apt-get`"),
        ('RUN ["helm", "version"]', "`helm`"),
        ("RUN bash -c -- 'if true; then python -V; fi'", "`python`"),
        ('RUN echo "$(jq .a b)" `which c`', "`jq` `which`"),
        ("RUN <<EOF\nset -e\ncat >a <<END\nsome text\nEND\ngit clone x\nEOF", "`git`"),
        ("RUN case $A in a|b) echo 1;; *) make;; esac", "`make`"),
        ("RUN git clone x && microdnf install -y git", "`git`"),
        ("RUN microdnf install -y openssl && tar xf a", "`tar`"),
        ("RUN ./setup.sh && yum update", "`yum`"),
        ("RUN microdnf install -y python3-passlib", "python3-passlib"),
    ],
)
def test_what_is_lacking_is_named_once(steps, lacking):
    assert named(BASE + steps) == lacking


@pytest.mark.parametrize(
    "steps",
    [
        "RUN pip install a && pip3 install b>=1.0 && python3 -m pip install --user c",
        "RUN ansible-galaxy collection install -r r.yml \\\n && chmod -R ug+rwx ${HOME}/.ansible",
        "RUN curl https://a/$(uname -m | sed 's/a/b/')/kubectl -o /usr/bin/kubectl && kubectl help",
        "RUN microdnf install -y yum git-core gzip\nRUN dnf update; yum update; git gc; gunzip",
        "RUN microdnf install -y $PACKAGES && tar xf a",
        "RUN microdnf install -y procps-ng && ps",
        "RUN pip install -r requirements.txt && yq --version",
        "COPY --from=tools /out/ /usr/local/bin/\nRUN helm version",
        "RUN curl https://a/install.sh | bash && helm version",
        "ENV PATH=/opt/tools:$PATH\nRUN helm version",
        "RUN if command -v dnf; then dnf update; fi; yum update || microdnf update",
        "RUN echo 'a; yum' \"b && git\" c\\;make > wget 2>&1 # ; tar",
        "RUN cat <<EOF >a\nRUN yum update\nEOF\nRUN python3 <<EOF\nimport os\nEOF",
        "RUN say() { echo $((1 + 2)); }; for a in b c; do say; done; [[ a && b ]]; A=(d e)",
    ],
)
def test_what_is_or_may_be_there_is_not_named(steps):
    assert named(BASE + steps) == ""


@pytest.mark.parametrize(
    ("recipe", "lacking"),
    [
        (f"FROM golang AS tools\nRUN make\n{BASE}RUN yum update", "`yum`"),
        ("FROM debian\nRUN apt-get update", ""),
        ("ARG REPO\nARG TAG\nFROM ${REPO}:${TAG}\nRUN yum update", "`yum`"),
        ("ARG BASE=debian\nFROM $BASE\nRUN apt-get update", ""),
        (
            "FROM --platform=$P a/trimtab:1 as One\nRUN microdnf install git\nFROM one\nRUN git;jq",
            "`jq`",
        ),
        (f"{BASE}RUN microdnf install git\n{BASE}RUN git", "`git`"),
    ],
)
def test_only_stages_on_the_operator_image_count(recipe, lacking):
    assert named(recipe) == lacking


PIECES = ["RUN ", "FROM ", "<<E", "E", "$(", "case ", " in ", "sh -c ", *"\n\\'\"`()[];|&#= /"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_a_broken_recipe_is_left_to_the_builder(steps):
    stages = operator_stages(instructions(None, f"{BASE}RUN yum update\n{steps}"))
    assert "`yum`" in next(each for stage in stages for each in check_programs(stage)).message


def test_the_finding_has_the_line_and_a_remedy(scaffold):
    scaffold.append("Containerfile", "RUN yum install -y git\n")
    scaffold.expect(("warning", "Containerfile", "RUN yum", "microdnf install -y yum"))
