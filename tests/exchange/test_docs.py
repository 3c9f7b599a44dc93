"""The commands of the pages on stores, queries, exchange and dbt run as written, and print what the pages show."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

from kg.cli.app import cli
from kg.questions.sparql import library
from tests.authored.test_docs import BLOCK, page
from tests.exchange import servers
from tests.exchange.support import triples_of
from tests.support import EXAMPLES

ENDPOINT = "http://127.0.0.1:7878/query"


@pytest.mark.parametrize("name", ["stores.md", "queries.md", "exchange.md", "dbt.md", "tags.md"])
def test_the_commands_print_what_the_page_shows(name, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KG_STORE", str(store.path))
    text, commands = page(name), 0
    with ExitStack() as stack:
        if ENDPOINT in text:
            text = text.replace(ENDPOINT, stack.enter_context(servers.oxigraph(tmp_path)).url)
        for file, block in BLOCK.findall(text):
            if file:
                Path(file).write_text(block, encoding="utf-8")
                continue
            for command, *shown in (step.splitlines() for step in block.split("$ ")[1:]):
                result = CliRunner().invoke(cli, shlex.split(command.replace("examples/", f"'{EXAMPLES}'/"))[1:])
                commands += 1
                assert result.exit_code == 0, f"{command}\n{result.output}"
                for line in shown:
                    pattern = ".*".join(map(re.escape, line.split("...")))
                    assert re.search(f"^{pattern}\r?$", result.output, re.MULTILINE), f"{command}\n{result.output}"
    assert commands == text.count("\n$ ")


def test_the_page_lists_the_library():
    rows = [f"| `{q.name}` | {', '.join(f'`{p}`' for p in q.parameters)} | {q.summary} |" for q in library()]
    assert "\n".join(rows) in page("queries.md")


@pytest.mark.slow
def test_the_ci_recipe_publishes_only_what_was_accepted(proxied, store, tmp_path):
    [script] = re.findall(r"```sh\n(.*?)```", page("stores.md"), re.DOTALL)
    script = f'kg() {{ {shlex.quote(sys.executable)} -m kg "$@"; }}\n' + script.replace(
        "--replace", f"--replace --graph {proxied.graph}"
    )

    def job(example, path):
        shutil.rmtree(tmp_path / "lineage", ignore_errors=True)
        shutil.copytree(EXAMPLES / example, tmp_path / "lineage")
        environment = {**os.environ, "SPARQL_URL": proxied.url, "KG_STORE": str(path)}
        return lambda: subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, check=False).returncode

    assert job("partial-evidence", tmp_path / "first")() == 0
    assert job("retry-and-correction", store.path)() == 0
    assert proxied.triples() == triples_of(store)
    faulty = job("partial-evidence", tmp_path / "third")
    (tmp_path / "lineage" / "bad.yaml").write_text("namespace: demo\nruns:\n  - id: lonely\n")
    assert faulty() == 1
    assert proxied.triples() == triples_of(store)
