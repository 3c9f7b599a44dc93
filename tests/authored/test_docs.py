"""The manuals' commands run as written, and print what the manuals show."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kg.recorder import RunOptions
from kg.sources.authored.schema import json_schema
from kg.sources.authored.sheets.layouts import LAYOUTS
from tests.support import EXAMPLES, ROOT

BLOCK = re.compile(r"(?:Save as `(\S+)`:\n\n```\w+|```console)\n(.*?)```", re.DOTALL)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["walkthrough.md", "recorder.md"])
def test_the_commands_print_what_the_page_shows(name, run, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KG_STORE", str(store.path))
    commands = 0
    for file, text in BLOCK.findall(page(name)):
        if file:
            Path(file).write_text(text, encoding="utf-8")
            continue
        for command, *shown in (step.splitlines() for step in text.split("$ ")[1:]):
            program, *arguments = shlex.split(command.replace("examples/", f"'{EXAMPLES}'/"))
            commands += 1
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
                continue
            result = run(*arguments)
            assert result.exit_code == any(line.startswith("violation") for line in shown), result.output
            for line in shown:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(f"^{pattern}$", result.output, re.MULTILINE), f"{command}\n{result.output}"
    assert commands == page(name).count("\n$ ")


def test_every_key_column_and_option_is_in_the_manual():
    schema = json_schema()
    keys = {key for form in (schema, *schema["$defs"].values()) for key in form["properties"]}
    keys.update(column for layout in LAYOUTS for column in layout.columns)

    def quoted(name):
        return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page(name)))))

    assert keys - quoted("authoring.md") == set()
    assert set(RunOptions.__annotations__) - quoted("recorder.md") == set()
