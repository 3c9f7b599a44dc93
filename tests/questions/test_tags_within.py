"""Within a standing perimeter, a table that a tag does not reach gets a no, or the thing in the way."""

import pytest

import kg
from tests.questions.histories import COLUMNS
from tests.questions.test_standing import DB, SIGNED, append, closed, fill, sql, standing
from tests.support import SPARK, Command, columns, field, job, table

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


def test_a_perimeter_that_holds_no_table_is_refused(store):
    closed(store, fill(10, "copy", "a"), perimeters=[standing(pipelines=["banks"])], **TAGS)
    with pytest.raises(kg.NotFoundError, match=r"(?s)holds no table.*bank$"):
        verdicts(store)
    assert store.depends("w", "a", perimeter="risk").settle[0].endswith("that writes w: bank")


def test_a_tag_goes_into_a_generated_column(store):
    made = sql(5, "create table g (e text, d text generated always as (lower(e)), k text)", "", "g")
    load = sql(10, "insert into g (e, k) select y, x from a", "a", "g")
    at = (20, "d"), (30, "k")
    readers = (sql(m, f"create or replace table of_{c} as select {c} from g", "g", f"of_{c}") for m, c in at)
    closed(store, made, load, *readers, **TAGS)
    assert "of_d" in {flow.name for flow in store.tagged("pii").flows}
    assert verdicts(store) == {"w": "no", "of_k": "no"}


def test_column_lineage_rules_out_a_table_only_if_it_covers_all_its_columns(store):
    def reported(minute, name, **facets):
        lineage = columns(x=[field("a", "x", "DIRECT/IDENTITY") | {"namespace": DB}])
        made = table(name, DB, columnLineage=lineage, **facets)
        return job(name, minute, [table("a", DB, schema=COLUMNS)], [made], job="bank", producer=SPARK)

    events = [reported(10, "listed", schema={"fields": [{"name": "x"}]})]
    events += (reported(20 + 5 * at, name) for at, name in enumerate(["unlisted", "described", "wider"]))
    seen = [table("described", DB, schema={"fields": [{"name": "x"}]}), table("wider", DB, schema=COLUMNS)]
    closed(store, *events, job("reader", 50, seen, []), perimeters=[standing(closes={"starts_empty": True})])
    names = "listed", "described", "unlisted", "wider"
    answers = [store.depends(name, "a", source_column="y", perimeter="risk") for name in names]
    assert [answer.verdict for answer in answers] == ["no", "no", "unknown", "unknown"]
    assert any("column lineage that" in text for text in answers[0].assumptions)
