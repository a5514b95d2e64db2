"""A project from `trimtab init`, to be broken in one place at a time."""

import textwrap

from trimtab.cli.check import parse_run_arguments
from trimtab.tools.check.project import check_project
from trimtab.tools.scaffold import project
from trimtab.tools.scaffold.names import Names


class Scaffold:
    def __init__(self, folder, kind="Site", group="apps.example.com", **more):
        self.folder, self.names = folder, Names.choose(kind, group, "v1", **more)
        project.write(folder, project.render(self.names))

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text, f"{file} has no {old!r}"
        (self.folder / file).write_text(text.replace(old, new, 1))

    def write(self, file, text):
        (path := self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def append(self, file, text):
        self.write(file, (self.folder / file).read_text() + text)

    def findings(self, *, ansible=False):
        findings = check_project(self.folder, parse_run_arguments, ansible=ansible)
        return [each for each in findings if each.check != "version"]  # tests run on several

    def expect(self, *expected, ansible=False):
        """Each is a severity, a file, text on the finding's line, and text in what it says."""
        findings = self.findings(ansible=ansible)
        seen = [
            (
                each.severity,
                str(each.place.file.relative_to(self.folder)),
                each.place.file.read_text().splitlines()[each.place.line - 1],
                f"{each.message} {each.remedy}",
            )
            for each in findings
        ]
        assert all(each.remedy for each in findings)
        assert len(seen) == len(expected), "\n".join(map(str, seen))
        for found, wanted in zip(seen, expected, strict=True):
            assert found[:2] == wanted[:2], found
            assert wanted[2] in found[2], found
            assert wanted[3] in found[3], found
