"""Names what a project's Containerfile calls that the operator image lacks.

These are warnings, because the image can be built on a base with more in it than the default.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from trimtab.tools.check import shell
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.recipe import Instruction, Stage

_SHELL_WORDS = """
    . : [ [[ } alias break cd command continue declare done esac eval exit export fi for function
    getopts hash let local mapfile popd pushd read readarray readonly return set shift shopt source
    trap type ulimit umask unset wait
"""
_COREUTILS = """
    arch b2sum base32 base64 basename cat chgrp chmod chown chroot cksum comm cp csplit cut date dd
    df dirname du echo expand expr false fmt fold groups head id install join link ln ls md5sum
    mkdir mkfifo mknod mktemp mv nice nl nohup nproc od paste printenv printf pwd readlink realpath
    rm rmdir seq sha1sum sha224sum sha256sum sha384sum sha512sum shuf sleep sort split stat sync tac
    tail tee test timeout touch tr true truncate tty uname uniq unlink wc whoami yes
"""
_SYSTEM = """
    alternatives awk bash curl egrep fgrep gawk getent gpg grep ldconfig ldd microdnf rpm rpmkeys
    sed sh trust update-alternatives update-ca-trust update-crypto-policies
"""
_IN_SOME_RELEASES = "adduser find groupadd groupmod openssl useradd userdel usermod xargs"
_PYTHON = """
    ansible ansible-config ansible-console ansible-doc ansible-galaxy ansible-inventory
    ansible-operator ansible-playbook ansible-pull ansible-runner ansible-test ansible-vault pip
    pip3 pip3.12 python3 python3.12 trimtab
"""
_PRESENT = set(f"{_SHELL_WORDS} {_COREUTILS} {_SYSTEM} {_IN_SOME_RELEASES} {_PYTHON}".split())

_MANAGERS = {"apk", "apt", "apt-get", "dnf", "microdnf", "yum"}
_PACKAGES = {
    **{name: name for name in ("gcc", "git", "gzip", "jq", "make", "patch", "rsync", "sudo")},
    **{name: name for name in ("tar", "unzip", "wget", "which")},
    "gunzip": "gzip",
    "yum-config-manager": "yum-utils",
}
_BROUGHT_ALONG = {
    "yum": {"dnf"},
    "gcc": {"make"},
    "gzip": {"gunzip"},
    "yum-utils": {"yum-config-manager"},
}
_SYSTEM_FOLDERS = {".", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"}
_PROGRAM_FOLDER = re.compile(r"/s?bin/?$|^/(usr(/local)?/?)?$")


def check_programs(stage: Stage) -> Iterator[Finding]:
    build = _Build()
    for instruction in stage.instructions:
        if instruction.name == "RUN":
            for command in _commands(instruction):
                yield from build.run(command, instruction.place)
        elif instruction.name in ("COPY", "ADD"):
            build.note(re.findall(r'[^\s",\[\]]+', instruction.text))
        elif instruction.name == "ENV" and re.search(r"\bPATH\b", instruction.text):
            build.has_unknown_programs = True


class _Build:
    """What the steps so far may have put on the PATH. Any doubt counts as "it is there"."""

    def __init__(self) -> None:
        self.has_unknown_programs = False
        self._has_installed = False
        self._available = set(_PRESENT)

    def run(self, command: shell.Command, place: Place) -> Iterator[Finding]:
        word, *arguments = command.words
        path = PurePosixPath(word)
        is_plain = re.fullmatch(r"/?\w[\w./+-]*", word) and str(path.parent) in _SYSTEM_FOLDERS
        program = path.name if is_plain else word
        if is_plain and not command.may_fail and self._lacks(program):
            self._available.add(program)  # once is enough
            message = f"This calls `{program}`, which Trimtab's image lacks."
            yield Finding(place, "warning", "image", message, _remedy(program))
        if program in ("sh", "bash") and any(re.fullmatch(r"-\w*c", each) for each in arguments):
            for inner in shell.commands(arguments[-1]):
                yield from self.run(inner, place)
            return
        runs_a_script = program in ("sh", "bash", ".", "source", "eval", "make")
        if runs_a_script or not (is_plain or program in _PRESENT):
            self.has_unknown_programs = True
        if program in _MANAGERS and {"install", "add"} & set(arguments):
            yield from _python_packages(program, arguments, place)
            self._has_installed = True
            self.has_unknown_programs |= any(re.search("[$@*`]", each) for each in arguments)
        elif program == "rpm" or (program.startswith(("pip", "python")) and "install" in arguments):
            self._has_installed = True
        self.note(arguments)

    def note(self, words: list[str]) -> None:
        """Take each name that is mentioned, as a package or a file, for a program that is there."""
        for word in words:
            folder, _, name = word.rpartition("/")
            if _PROGRAM_FOLDER.search(word) or word.startswith("PATH="):
                self.has_unknown_programs = True
            elif not folder or folder.endswith("bin"):
                self._available |= {name, re.split("[-=<>]", name)[0]}
                self._available |= _BROUGHT_ALONG.get(name, set())

    def _lacks(self, program: str) -> bool:
        if program in self._available:
            return False
        if program in _MANAGERS:
            return True
        is_well_known = program in _PACKAGES or program == "python"
        return not self.has_unknown_programs and (is_well_known or not self._has_installed)


def _commands(run: Instruction) -> Iterator[shell.Command]:
    with suppress(ValueError):
        if isinstance(words := json.loads(run.text), list) and words:
            return iter([shell.Command([str(word) for word in words])])
    is_script = re.fullmatch(r"((ba)?sh(\s+-\w+)*\s+)?<<\S+(\s+(ba)?sh)?", run.text)
    return shell.commands(run.heredoc if is_script else run.text)


def _remedy(program: str) -> str:
    if program in ("dnf", "yum"):
        return f"Call `microdnf`, or first run `microdnf install -y {program}` as root."
    if program in _MANAGERS:
        return "Call `microdnf`: the image is built on UBI 9 minimal, unless BASE_IMAGE is set."
    if program.startswith("python"):
        return "Call `python3`."
    if package := _PACKAGES.get(program):
        return f"First run `microdnf install -y {package}` as root."
    return "Install it first, with `microdnf` or `pip`, or copy it from another stage."


def _python_packages(manager: str, arguments: list[str], place: Place) -> Iterator[Finding]:
    packages = [each for each in arguments if re.fullmatch(r"python3-(?!pip$|devel$).+", each)]
    if packages and manager in ("dnf", "microdnf", "yum"):
        message = (
            f"Roles will not find {', '.join(packages)}: such packages are for UBI's Python 3.9,"
            " and Ansible runs on 3.12."
        )
        yield Finding(place, "warning", "image", message, "Install them with `pip`.")
