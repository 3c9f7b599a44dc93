"""The tutorial's commands print what the page shows, line for line, with no row more."""

import re
import shlex
from pathlib import Path

from tests.authored.test_docs import BLOCK, page
from tests.support import EXAMPLES


def test_each_query_prints_exactly_its_rows(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, commands = page("sparql-tutorial.md"), 0
    for file, block in BLOCK.findall(text):
        if file:
            Path(file).write_text(block, encoding="utf-8")
            continue
        for command, *shown in (step.splitlines() for step in block.split("$ ")[1:]):
            result = run(*shlex.split(command.replace("examples/", f"'{EXAMPLES}'/"))[1:])
            commands += 1
            assert result.exit_code == 0, f"{command}\n{result.output}"
            if command.startswith("kg query"):
                pattern = "".join(".*".join(map(re.escape, line.split("..."))) + "\n" for line in shown)
                assert re.fullmatch(pattern, result.output), f"{command}\n{result.output}"
    assert commands == text.count("\n$ ")
