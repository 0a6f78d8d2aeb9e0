"""The manual's examples are run, and must print what it shows."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def write_files(page, folder):
    pattern = r"`([\w./-]+)`:\n+```\w+\n(.*?)^```"
    for name, content in re.findall(pattern, page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        (folder / name).write_text(content, "utf-8")
    (folder / "derivations").symlink_to(ROOT / "derivations")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    write_files(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "python")), {}, page.name, str(page), 0)
    outcome = doctest.DocTestRunner(optionflags=FLAGS).run(examples)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_command_examples(page, tmp_path, command):
    write_files(page, tmp_path)
    examples = re.findall(
        r"^\$ symcrlb (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")).replace("\\\n", ""), re.MULTILINE
    )
    assert examples
    for line, shown in examples:
        result = command(*shlex.split(line, comments=True))
        printed = result.stdout + result.stderr
        assert (
            doctest.OutputChecker().check_output(shown, printed, FLAGS) if shown.strip() else result.returncode == 0
        ), (line, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
