"""A script written against the release's `kg` command keeps working."""

import pytest

from tests.promises import command_line
from tests.promises.doors import command, event, events_file
from tests.promises.lists import lost


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return command_line.answers(tmp_path_factory.mktemp("commands"))


def test_commands_keep_their_flags():
    assert lost("flags", command_line.flags()) == []


def test_json_keeps_its_keys(answers):
    assert lost("json-keys", command_line.json_keys(answers)) == []


def test_json_keeps_the_spelling_of_codes(answers):
    assert lost("json-codes", command_line.json_codes(answers)) == []


def test_arguments_keep_their_order(answers):
    diff, depends = (next(value for name, value in answers if name == wanted) for wanted in ("diff", "depends"))
    assert (diff["left"], diff["right"]) == ("rev-0901", "rev-0902")
    assert (depends["target"]["name"], depends["verdict"]) == ("clinic.mart.ward_export", "yes")


def test_exit_codes_keep_their_meaning(tmp_path):
    good = events_file(tmp_path / "good.jsonl", event("START", "first"))
    bad = events_file(tmp_path / "bad.jsonl", event("START", "second"), {"eventType": "START"})
    codes = [command("--store", tmp_path / "store", "ingest", path).code for path in (good, bad, tmp_path / "missing")]
    assert codes == [0, 1, 2]
