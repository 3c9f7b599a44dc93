"""Within a standing perimeter, a table that a tag does not reach gets a no, or the thing in the way."""

import pytest

import kg
from tests.questions.test_standing import SIGNED, append, closed, fill, sql
from tests.support import Command

TAGS = {"datasets": [{"dataset": "a", "tags": [{"name": "pii", "column": "y"}], **SIGNED}]}


def made(minute, name, query, reads):
    return sql(minute, f"create or replace table {name} as {query}", reads, name)


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    store = kg.open(tmp_path_factory.mktemp("tags") / "store")
    closed(
        store,
        fill(10, "copy", "a"),
        made(15, "other_column", "select x from copy", "copy"),
        made(20, "filtered", "select x from a where y like '%@x.test'", "a"),
        made(25, "after_filter", "select x from filtered", "filtered"),
        made(30, "joined", "select b.y from b join a on a.y = b.y", "a b"),
        made(35, "unseen", "select lookup(x) as x from b", "b"),
        fill(40, "edited", "b"),
        append(45, "edited", "c", pipeline="other"),
        **TAGS,
    )
    return store


def verdicts(store, **options):
    return {table.at.name: table.verdict for table in store.tagged("pii", perimeter="risk", **options).unreached}


def test_each_table_that_is_not_reached_gets_a_verdict(estate):
    ruled_out = dict.fromkeys(("w", "other_column", "filtered", "after_filter"), "no")
    assert verdicts(estate) == ruled_out | {"unseen": "unknown", "edited": "unknown"}


def test_a_no_says_whether_the_tag_may_still_steer_the_table(estate):
    steered = [t.at.name for t in estate.tagged("pii", perimeter="risk").unreached if "steer" in t.reason]
    assert steered == ["after_filter", "filtered"]
    assert {name for name, word in verdicts(estate, indirect=True).items() if word == "no"} == {"w", "other_column"}


def test_a_no_lists_what_it_rests_on(estate):
    (table,) = estate.tagged("pii", perimeter="risk", deny="other_column").unreached
    assert (table.rests_on.runs, [ref.name for ref in table.inputs]) == (
        ("run10", "run15"),
        ["a"],
    )


@pytest.mark.parametrize(
    ("table", "code", "words"),
    [
        ("other_column", 0, "Ruled out"),
        ("edited", 1, "its pipeline other"),
        ("joined", 1, "reaches y"),
        ("b", 1, "no run"),
    ],
)
def test_a_denial_within_a_perimeter_passes_only_on_a_no(estate, table, code, words):
    result = Command(estate)("tagged", "pii", "--perimeter", "risk", "--deny", table)
    assert (result.exit_code, words in result.output) == (code, True), result.output


def test_without_a_perimeter_nothing_is_ruled_out(estate):
    assert not estate.tagged("pii").unreached
