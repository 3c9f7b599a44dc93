"""The cases behind the explorer's pages that need no browser."""

from collections import Counter

import pytest

from kg.errors import QueryError
from kg.presentation.unfolding import key_of, unfold
from kg.questions.sparql import run_query
from kg.web.layout import lay_out
from kg.web.phrases import in_page_words, picked
from tests.openlineage.test_runs import dag, task
from tests.support import columns, feed, field, job, table
from tests.web.support import HOSTILE, Page


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT * {\n?s ?p ?o .\nFILTER(?s = )\n?a ?b ?c\n}", "at line 3."),
        ("SELECT * {\r\n?s ?p ?o\r\n} LIMT\r\n3", "at line 3."),
        ("SELECT * {\n?s a rdx:Run\n}", "at line 2, where the prefix rdx: is not declared"),
        ("SELECT * {\n?s ?p ?o\n\n\n", "at line 2, where it ends with a bracket still open"),
        ("SELECT * {\n?s ?p ?o .\nBIND(1 AS ?s)\n?a ?b ?c\n}", "at line 3, where it binds ?s"),
        ("SELECT ?s ?o {\n?s ?p ?o\n}\nGROUP BY ?s\n", "malformed: it selects a variable that it neither groups"),
    ],
)
def test_a_malformed_query_is_blamed_on_its_own_line(query, words):
    with pytest.raises(QueryError) as raised:
        run_query(None, query, {})
    assert words in str(raised.value)


def test_only_options_are_reworded_for_a_page():
    said = "no dataset is named 'a --at b'. Run `kg x --run R`, or leave out --at. `kg runs` lists them."
    assert in_page_words(said) == "no dataset is named 'a --at b'. Run `kg x --run R`, or leave out “Contents at”."


def test_a_picker_holds_the_time_that_was_asked_about():
    assert [picked(text) for text in ("2026-03-01T10:00:00+02:00", "2026-03-01", "now")] == [
        "2026-03-01T08:00:00",
        "2026-03-01T23:59:59.999",
        "",
    ]


def test_a_task_that_skipped_itself_is_no_conflict(store):
    feed(store, dag("START", 0), task("t1", 1), dag("COMPLETE", 9, states={"load": "skipped"}))
    assert store.runs().runs[0].conflicts == ()


@pytest.mark.parametrize("name", HOSTILE)
def test_a_downloads_name_is_safe_in_a_header(site, name):
    header = site.get("/lineage", name=name, format="sheet").raise_for_status().headers["Content-Disposition"]
    assert (header.count('"'), header.count(";"), header.endswith('-sources.csv"')) == (2, 1, True)


def test_a_dataset_that_is_named_like_a_column_is_taken_as_it_is_named(app, store):
    feed(store, job("r", 0, ["a.b", " padded"], [table("a", columnLineage=columns(b=[field("a.b", "c", "DIRECT")]))]))
    client = app()
    for source in ("a.b", " padded"):
        page = Page(client.get("/depends", params={"target": "a", "source": source}).text)
        assert ("? yes" in page.text, source in page.values("value")) == (True, True)


def test_columns_of_one_table_share_a_box_also_where_it_feeds_itself(store):
    total = [field("t", "part", "DIRECT"), field("t", "total", "DIRECT"), field("u", "k", "INDIRECT")]
    lineage = columns(total=total, part=[field("u", "p", "DIRECT")])
    feed(store, job("r", 0, ["t", "u"], [table("t", columnLineage=lineage)]))
    picture, steering, _ = unfold(store.trace("t", column="total"), 40, opened={}, joins=False, columns=lambda _: ())
    assert steering == 1
    assert [(box.title, box.notes, bool(box.within)) for box in picture.boxes] == [
        ("t", (), False),
        ("t.total", (), True),
        ("t.part", (), True),
        ("u", ("possible", "nothing recorded upstream"), False),
        ("u.p", (), True),
    ]
    layout = lay_out(picture)
    assert [0 < dot.x < layout.width for arrow in layout.arrows for dot in arrow.dots] == [True, True]


def test_opening_a_box_again_draws_more_and_counts_the_rest(showcase):
    trace = showcase.trace("wide")
    for times, left_out in ((0, 50), (1, 30), (3, 0)):
        picture, *_ = unfold(trace, 10, opened=Counter({key_of(trace.start): times}), joins=False, columns=lambda _: ())
        cuts = [box.title for box in picture.boxes if box.kind == "cut"]
        assert (picture.left_out, cuts) == (left_out, [f"+ {left_out} more links"] * bool(left_out))


def test_an_uncovered_column_is_not_blamed_on_a_gap_in_another(store, tmp_path):
    schema = {"fields": [{"name": name} for name in ("kept", "left_out")]}
    made = table("t", schema=schema, columnLineage=columns(kept=[field("s", "x", "DIRECT")]))
    feed(store, job("r", 0, ["s"], [made]))
    (tmp_path / "p.yaml").write_text(
        "namespace: db\nperimeters:\n  - {id: p, revision: 1, systems: [db], granularity: [field], world: open,\n"
        "     denominator: [{dataset: t, column: left_out}, {dataset: t, column: other}], agent: A, date: 2026-03-02}"
    )
    store.ingest(tmp_path / "p.yaml")
    reasons = {gap.at.column: gap.reason for gap in store.coverage("p").gaps}
    assert ("left_out" in reasons["left_out"], reasons["other"]) == (True, "no evidenced edge leads into it")
