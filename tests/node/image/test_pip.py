"""A derived image installs Python packages as public operators' Dockerfiles do."""

CONTAINERFILE = """
FROM {base}
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
USER 0
RUN python3 -m pip install jmespath && pip3 uninstall -y jmespath && pip3 install jmespath
USER 1001
RUN pip install --user passlib
RUN ansible localhost -m debug -a "msg={{{{ 'a' | password_hash }}}}"
RUN ansible localhost -m command -a "{{{{ ansible_playbook_python }}}} -c 'import jmespath'"
"""


def test_ansible_finds_what_pip_installs_as_root_and_as_the_user(
    node, base_image, wheels, tmp_path
):
    (tmp_path / "Containerfile").write_text(CONTAINERFILE.format(base=base_image))
    node.images.build_folder(
        "localhost/with-packages:1", tmp_path, f"--volume={wheels}:/wheels:ro", load=False
    )
