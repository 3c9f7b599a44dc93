"""A server that keeps times only to the millisecond takes a publish, and gives no answer that the cut could change."""

import re
import secrets
from datetime import UTC, datetime

import pytest

from kg.errors import StoreError
from kg.rdf.terms import LIN
from tests.exchange.support import Remote, edge_between, triples_of
from tests.support import Command, event, feed

# The digits below a millisecond in a typed literal, also as a form encodes it.
FINER = re.compile(r"""(?<=\.\d{3})\d+(?=Z"\^\^|Z%22%5E%5E)""")


@pytest.fixture(params=["imitation", pytest.param("blazegraph", marks=pytest.mark.blazegraph)])
def coarse(request):
    """Blazegraph with its default settings, or Oxigraph behind a mock that cuts the times that are sent."""
    if request.param == "blazegraph":
        return Remote(request.getfixturevalue("default_blazegraph").url, f"urn:test:{secrets.token_hex(6)}")
    remote, mock = request.getfixturevalue("proxied"), request.getfixturevalue("mock")
    forward = mock.answer

    def cut_times(asked):
        asked.body = FINER.sub("", asked.body.decode()).encode()
        return forward(asked)

    mock.answer = cut_times
    return remote


def copy(source, target, second):
    """A run whose events are at these seconds after midnight, and a minute later."""
    return [
        event(kind, target, 0, [source], [target]) | {"eventTime": f"2026-03-01T00:0{minute}:{second}Z"}
        for minute, kind in enumerate(("START", "COMPLETE"))
    ]


def to_the_millisecond(triples):
    return {(s, p, re.sub(r"(\.\d*[1-9])0+Z|\.0+Z", r"\1Z", FINER.sub("", o))) for s, p, o in triples}


def test_a_publish_finishes_says_what_was_cut_and_is_not_repeated(store, coarse, run):
    feed(store, copy("a", "b", "01.123987"), copy("b", "c", "02.000400"))
    result = run("publish", coarse.url, "--graph", coarse.graph)
    assert (result.exit_code, "only to the millisecond" in result.stdout) == (0, True)
    assert coarse.triples() == to_the_millisecond(triples_of(store)) != triples_of(store)
    again = coarse.publish(store)
    assert (again.added, again.removed, again.foreign, again.milliseconds, again.merged_times) == (0, 0, 0, True, 0)


@pytest.mark.parametrize("quick", [False, True])
def test_later_changes_send_only_what_differs(store, coarse, quick):
    feed(store, copy("a", "b", "01.123987"))
    coarse.publish(store, quick=quick)
    for change in (
        lambda: feed(store, copy("b", "c", "02.500999")),
        lambda: store.retract(edge_between(store, "a", "b"), agent="Auditor"),
        lambda: store.tombstone(edge_between(store, "b", "c"), agent="Counsel"),
    ):
        before = triples_of(store)
        change()
        result, after = coarse.publish(store, quick=quick), triples_of(store)
        assert coarse.triples() == to_the_millisecond(after)
        assert (result.added, result.removed) == (len(after - before), len(before - after))


def test_a_question_is_answered_with_a_warning(store, coarse, caplog):
    feed(store, copy("a", "b", "01.123987"), copy("b", "c", "02.000400"))
    coarse.publish(store)
    assert coarse.view(store).depends("b", "a").verdict == "yes"
    assert "only to the millisecond" in caplog.text
    [write] = coarse.view(store).writes("b").writes
    assert write.at == datetime(2026, 3, 1, 0, 1, 1, 123000, UTC)


def test_no_question_is_answered_once_two_times_have_become_equal(store, coarse, run):
    feed(store, copy("a", "b", "01.123100"))
    coarse.publish(store)
    feed(store, copy("b", "c", "01.123900"))
    assert [coarse.publish(store).merged_times for _ in range(2)] == [2, 2]
    refused = run("depends", "c", "a", *coarse.options)
    assert (refused.exit_code, refused.stdout, "inlineDateTimes=false" in refused.stderr) == (2, "", True)
    assert coarse.view(store).query("ASK { ?dataset lin:name 'c' }").boolean


def test_it_is_not_chosen_as_an_index(store, coarse):
    feed(store, copy("a", "b", "01.123987"))
    with pytest.raises(StoreError, match="cannot be an index"):
        store.index(coarse.url, graph=coarse.graph)
    assert Command(store).json("index")["index"] == "embedded"


def test_in_an_exact_server_a_time_that_someone_cut_is_restored(store, proxied):
    feed(store, copy("a", "b", "01.123987"))
    proxied.publish(store)
    [exact] = [" ".join(triple) for triple in proxied.triples() if triple[1] == f"<{LIN}startedAt>"][:1]
    proxied.change("DELETE", exact)
    proxied.change("INSERT", FINER.sub("", exact))
    result = proxied.publish(store)
    assert (result.changed_elsewhere, result.milliseconds, proxied.triples()) == (True, False, triples_of(store))
