"""The manual is true to the product."""

import re
import shlex

import pytest

from kg.cli.app import COMMANDS
from tests.support import EXAMPLES, ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def test_every_command_is_in_the_reference():
    assert set(re.findall(r"`kg ([a-z]+)", (ROOT / "docs" / "command-line.md").read_text())) == set(COMMANDS)


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text())) == {page.name for page in PAGES}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_shows_what_the_commands_print(run):
    demo = re.findall(r"call show,((?:ingest|vouch) .+)\)", (ROOT / "Makefile").read_text())
    for command in demo:
        words = (ROOT / word if word.startswith("examples/") else word for word in shlex.split(command))
        assert run(*words).exit_code == 0
    shown = re.findall(r"^\$ kg (.+)\n((?:(?!\$ |```).*\n)+)", README.read_text(), re.MULTILINE)
    assert shown
    for command, output in shown:
        assert run(*shlex.split(command)).stdout.strip() == output.strip()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    [code] = re.findall(r"```python\n(.+?)```", (ROOT / "docs" / "python-api.md").read_text(), re.DOTALL)
    exec(code, {})
    assert "clinic.raw.patients -> clinic.stg.visits parsed" in capsys.readouterr().out
