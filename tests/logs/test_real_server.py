"""What is read from a real server's log is held against what its tables hold."""

import random
import re

import pytest

import kg
from tests.logs.support import NAMESPACE
from tests.logs.workload import VALUE, Workload
from tests.support import journal_text


def written(store):
    answer = store.unexplained()
    assert (answer.possible, answer.gaps) == ((), ())
    return {
        (write.target.name, c) for write in answer.writes for c in write.columns if "checked" not in write.target.name
    }


def rotated(log, folder, seed):
    """The log in overlapping files, in no order."""
    lines, chance = log.read_text().splitlines(keepends=True), random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(len(lines)), 6)), len(lines)]
    files = []
    for number, start in enumerate(cuts[:-1]):
        files.append(folder / f"part-{number}.json")
        files[-1].write_text("".join(lines[start : cuts[number + 1] + chance.choice([0, 0, 15])]))
    return chance.sample(files, len(files))


@pytest.mark.parametrize("seeds", [(1,), pytest.param((2, 3, 4), marks=pytest.mark.slow)])
def test_the_writes_in_the_log_are_those_that_the_tables_hold(server, tmp_path, seeds):
    with server.running(tmp_path / "logs", log_timezone="Asia/Kolkata"):
        held = {pair for seed in seeds for pair in Workload(server, seed, 250).run()}
    assert len(held) > 20 * len(seeds)
    whole, in_parts = kg.open(tmp_path / "whole"), kg.open(tmp_path / "in parts")
    assert whole.ingest(tmp_path / "logs" / "postgresql.csv", namespace=NAMESPACE).rejected == 0
    assert written(whole) == held
    for part in rotated(tmp_path / "logs" / "postgresql.json", tmp_path, seeds[0]):
        assert in_parts.ingest(part, namespace=NAMESPACE).rejected == 0
    assert written(in_parts) == held
    assert not re.search(rf"CANARY|\b{VALUE}\b".encode(), journal_text(whole))
