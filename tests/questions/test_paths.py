"""What makes a path evidenced, and what a trace shows of the rest."""

import csv
import io
from collections import Counter
from itertools import pairwise
from xml.etree import ElementTree

import pytest

import kg
from tests.support import DBT, SPARK, columns, feed, field, job, pairs, pinned, table

pytestmark = pytest.mark.held


def nodes(trace):
    return {str(node): (node.depth, node.basis) for node in trace.nodes}


def chain(*names, start=0):
    return [
        e
        for n in range(len(names) - 1)
        for e in job(f"{names[n + 1]}-{start}", start + 2 * n, [names[n]], [names[n + 1]])
    ]


def test_a_path_is_shown_hop_by_hop_and_never_stored_as_an_edge(store):
    feed(store, chain("a", "b", "c"))
    answer = store.depends("c", "a")
    assert (answer.verdict, [(str(e.source), str(e.target)) for e in answer.path]) == ("yes", [("a", "b"), ("b", "c")])
    assert pairs(store.edges().edges) == [("a", "b"), ("b", "c")]
    assert nodes(store.impact("a")) == {"b": (1, "evidenced"), "c": (2, "evidenced")}


def test_unrelated_datasets_are_unknown_and_the_answer_says_why(store, run):
    feed(store, chain("a", "b"), chain("x", "y"))
    result = run("depends", "b", "x")
    assert result.exit_code == 0
    assert result.stdout.startswith("unknown: no evidenced path, and no closed perimeter rules one out.")
    answer = run.json("depends", "b", "x")
    assert (answer["path"], answer["leads"], answer["perimeter"]) == ([], [], None)
    assert [(gap["at"]["name"], gap["cause"]) for gap in answer["gaps"]] == [("a", "no-lineage-recorded")]
    assert store.depends("b", "x", run="b-0").verdict == store.depends("a", "b").verdict == "unknown"


def test_a_write_after_the_read_is_only_a_lead_until_a_later_read(store):
    feed(store, job("read", 0, ["b"], ["c"]), job("write", 10, ["a"], ["b"]))
    answer = store.depends("c", "a")
    assert (answer.verdict, [lead.kind for lead in answer.leads]) == ("unknown", ["out-of-time-order"])
    assert nodes(store.trace("c"))["a"] == nodes(store.impact("a"))["c"] == (2, "possible")
    assert set(nodes(store.trace("c", evidenced=True))) == {"b"}
    feed(store, job("read-again", 20, ["b"], ["c"]))
    assert store.depends("c", "a").verdict == "yes"


def test_a_write_that_overlaps_the_read_makes_a_path_possible_and_no_more(store):
    long_running = [job("long", 0, ["b"], ["c"])[0], job("long", 100, ["b"], ["c"])[1]]
    feed(store, job("late", 50, ["a"], ["b"]), long_running, job("early", 10, ["c"], ["d"]))
    assert [store.depends(*ends).verdict for ends in ("ca", "db", "da")] == ["unknown"] * 3
    assert nodes(store.trace("c"))["a"] == nodes(store.impact("b"))["d"] == (2, "possible")


def test_a_path_is_found_among_repeats_that_are_neither_first_nor_last(store):
    middle = [event for minute in (0, 20, 40) for event in job(f"bc{minute}", minute, ["b"], ["c"])]
    feed(store, job("ab", 10, ["a"], ["b"]), middle, job("cd", 30, ["c"], ["d"]))
    assert [edge.produced_by.id for edge in store.depends("d", "a").path] == ["ab", "bc20", "cd"]
    assert nodes(store.trace("d"))["a"] == nodes(store.impact("a"))["d"] == (3, "evidenced")


def test_snapshots_must_agree_where_both_are_pinned(store):
    feed(store, job("w", 0, ["a"], [pinned("b", "2")]), job("r", 5, [pinned("b", "1")], ["c"]))
    feed(store, job("loose", 5, ["b"], ["d"]))
    assert [store.depends(target, "a").verdict for target in "cd"] == ["unknown", "yes"]


def test_repeats_fold_into_one_hop_with_a_count_and_the_last_sighting(store):
    for day in (2, 0, 1):
        feed(store, chain("a", "b", start=day * 1440))
    [edge] = store.trace("b").edges
    assert (edge.seen, edge.last_seen.day, len(store.edges().edges)) == (3, 3, 3)
    store.retract(edge.id, agent="steward")
    assert [(edge.seen, edge.last_seen.day) for edge in store.trace("b").edges] == [(2, 2)]


def test_what_lies_beyond_a_declared_edge_is_possible(store):
    feed(store, chain("a", "b"), job("said", 5, ["b"], ["c"], producer=DBT))
    assert nodes(store.trace("c")) == {"b": (1, "possible"), "a": (2, "possible")}
    only = store.trace("c", evidenced=True)
    assert (only.nodes, {gap.at.name for gap in only.gaps}) == ((), {"c"})


def test_cycles_end_and_a_table_may_read_itself(store):
    feed(store, chain("a", "b", "a", "a"))
    assert pairs(store.trace("a").edges) == [("a", "a"), ("a", "b"), ("b", "a")]
    assert store.depends("a", "a").verdict == "yes"


def test_depth_cuts_a_trace_and_says_so(store):
    feed(store, chain("a", "b", "c"))
    cut, whole = store.trace("c", depth=1), store.trace("c", depth=2)
    assert (set(nodes(cut)), cut.truncated, cut.gaps, whole.truncated) == ({"b"}, True, (), False)


def test_latest_and_run_narrow_the_writers(store):
    feed(store, job("old", 0, ["a"], ["c"]), job("new", 10, ["b"], ["c"]), job("broken", 20, ["x"], ["c"], "FAIL"))
    assert set(nodes(store.trace("c"))) == {"a", "b"}
    assert set(nodes(store.trace("c", latest=True))) == {"b"}
    assert set(nodes(store.trace("c", run="old"))) == {"a"}


@pytest.fixture
def fields(store):
    first = columns([field("a", "day", "INDIRECT/FILTER")], y=[field("a", "x", "DIRECT/IDENTITY")], w=[field("a", "v")])
    second = columns(z=[field("b", "y", "DIRECT/AGGREGATION")])
    feed(store, job("one", 0, ["a"], [table("b", columnLineage=first)], producer=SPARK))
    feed(store, job("two", 5, [], [table("c", columnLineage=second)], producer=SPARK))
    return store


def test_a_field_that_filters_a_table_influences_each_of_its_columns(fields):
    assert set(nodes(fields.trace("c", column="z"))) == {"b.y", "a.x", "a.day"}
    assert set(nodes(fields.impact("a", column="day"))) == {"b", "c.z"}
    assert fields.depends("c", "a", target_column="z", source_column="day").verdict == "yes"
    assert fields.depends("c", "a", target_column="z", source_column="v").verdict == "unknown"


def test_value_flow_leaves_out_indirect_edges_and_keeps_unspecified_ones(fields):
    assert set(nodes(fields.trace("c", column="z", values=True))) == {"b.y", "a.x"}
    assert set(nodes(fields.trace("b", column="w", values=True))) == {"a.v"}


def test_no_grain_is_promoted_to_another(fields):
    assert fields.trace("c").nodes == ()
    answer = fields.depends("c", "b")
    assert (answer.verdict, [lead.kind for lead in answer.leads]) == ("unknown", ["other-grain"])


def test_a_snapshot_trace_follows_equal_pins_and_infers_across_a_read_with_no_pin(store):
    feed(
        store,
        job("first", 0, [pinned("a", "1")], [pinned("b", "1")]),
        job("second", 10, [pinned("a", "2")], [pinned("b", "2")]),
        job("pins", 15, [pinned("b", "1")], [pinned("c", "1")]),
        job("loose", 20, ["b"], [pinned("c", "2")]),
        job("third", 30, [pinned("a", "3")], [pinned("b", "3")]),
    )
    assert nodes(store.trace("c", snapshot="1")) == {"b @1": (1, "evidenced"), "a @1": (2, "evidenced")}
    loose = store.trace("c", snapshot="2")
    assert nodes(loose) == {"b": (1, "evidenced"), "a @2": (2, "possible")}
    assert [(str(edge.target), bool(edge.reached_by)) for edge in loose.edges] == [("b @2", True), ("c @2", False)]
    assert nodes(store.impact("a", snapshot="2")) == {"b @2": (1, "evidenced"), "c @2": (2, "possible")}
    assert set(nodes(store.impact("a", snapshot="3"))) == {"b @3"}


@pytest.mark.held(False)
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["trace", "orderz"], "Did you mean:\n  orders"),
        (["trace", "qqq"], "no dataset is named 'qqq'"),
        (["trace", "orders", "--column", "totl"], "Did you mean:\n  total"),
        (["trace", "orders", "--snapshot", "9"], "no snapshot '9'"),
        (["trace", "orders", "--run", "nobody"], "no run has the id"),
        (["trace", "orders", "--intended", "--evidenced"], "cannot go with"),
        (["trace", "orders", "--as-of", "soon"], "is not a time"),
        (["depends", "orders", "qqq"], "no dataset is named"),
        (["explain", "ffff> } #"], "no assertion has the id"),
        (["reproducible"], "give a run"),
        (["trace", "orders", "--column", "caf\udce9"], "not UTF-8"),
    ],
)
def test_a_question_that_cannot_be_asked_exits_2_with_one_message(store, run, arguments, said):
    feed(store, job("j", 0, ["a"], [table("orders", schema={"fields": [{"name": "total"}]})]))
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


@pytest.mark.held(False)
def test_a_question_does_not_create_a_store(store):
    with pytest.raises(kg.StoreError, match="there is no store"):
        store.datasets()
    assert not store.path.exists()


def test_users_text_stays_text_in_every_format(store, run):
    name = '=1+1 <script>"]|-->\\N &amp;\n\x1b[31m'
    feed(store, job("j", 0, [name], ["b"]))
    tree, mermaid, svg, sheet = (
        run("trace", "b", "--format", form).stdout for form in ("tree", "mermaid", "svg", "csv")
    )
    assert "\\n\\x1b[31m" in tree
    assert not set('<"|') & set(mermaid.split('n1["')[1].split('"]\n')[0])
    texts = [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]
    assert '=1+1 <script>"]|-->\\N &amp;\\n\\x1b[31m' in texts
    assert [(row["row"], row["source"][:5]) for row in csv.DictReader(io.StringIO(sheet))] == [
        ("edge", "'=1+1"),
        ("gap", ""),
    ]


@pytest.mark.slow
def test_a_deep_chain_and_a_wide_table_are_answered(store, run):
    names = [f"t{number}" for number in range(1100)]
    lineage = {
        "entries": [
            {"type": "DATASET", **table(b), "inputs": [{"type": "DATASET", **table(a)}]} for a, b in pairwise(names)
        ]
    }
    wide = columns(**{f"c{number}": [field("t0", "x")] for number in range(1100)})
    feed(
        store,
        job("deep", 0, [], [], job_facets={"lineage": lineage}),
        job("wide", 5, [], [table("w", columnLineage=wide)]),
    )
    assert len(store.depends(names[-1], names[0]).path) == 1099
    assert "1099 evidenced upstream" in run("trace", names[-1]).stdout
    assert Counter(node.basis for node in store.impact("t0", column="x").nodes) == {"evidenced": 1100, "possible": 1099}


def test_a_long_list_of_runs_can_be_narrowed(store, run):
    nightly = [event for day in (2, 0, 1) for event in job(f"n{day}", day * 1440, ["a"], ["b"], job="nightly")]
    feed(store, nightly, job("once", 5, ["a"], ["c"]))
    assert [found["id"] for found in run.json("runs", "--last", 3)["runs"]] == ["once", "n1", "n2"]
    assert [found.id for found in store.runs(pipeline="nightly", last=5).runs] == ["n0", "n1", "n2"]
    assert "nightly" in run("runs", "--pipeline", "nighty").stderr
