"""The journal finds a record by a few characters of its IRI, and must neither confuse records nor read them all."""

from contextlib import closing

import pytest

from kg.errors import StoreError
from kg.journal import verification
from kg.journal.documents import Documents
from kg.journal.log import Action, Log
from kg.journal.records import Records
from kg.model.digests import digest_text, mint
from kg.model.documents import Document

NOW = '"2026-01-01T00:00:00Z"'
ALIKE = [f"urn:lineage-kg:{kind}:{'0' * 31}{n}" for kind in ("edge", "edge-set", "run") for n in (1, 2)]
FOREIGN = ["a:b", "http://example.org/run/1", "http://example.org/run/10", "urn:lineage-kg:x", "urn:lineage-kg:é:ü"]


def put(records, iri, value="v"):
    return records.put(iri, [(f"<{iri}>", "<urn:p>", f'"{value} <{iri}> ÿ"')], NOW)


def test_records_that_share_a_handle_stay_apart():
    with closing(Log()) as log, log.transaction() as moment:
        records, iris = Records(log), ALIKE + FOREIGN
        entries = {iri: put(records, iri) for iri in iris}
        records.remove(records.get(entries.pop(ALIKE[0])))
        log.commit("put", moment)
        assert [put(records, iri) for iri in entries] == list(entries.values())
        assert records.existing([*iris, ALIKE[1][:-1] + "3"]) == entries.keys()
        assert list(records.live_under("urn:lineage-kg:edge:")) == [ALIKE[1]]
        assert records.ever_under("urn:lineage-kg:edge:00000000") == set(ALIKE[:2])
        assert [stored.triples[0][2] for iri in iris for stored in records.live(iri)] == [
            f'"v <{iri}> ÿ"' for iri in entries
        ]
        assert len(list(records.graph_at(log.head.seq))) == len(entries)


def test_records_that_were_looked_up_together_are_put_as_any_other():
    live, removed, new = ALIKE[:3]
    with closing(Log()) as log, log.transaction():
        records = Records(log)
        entry = put(records, live)
        records.remove(records.get(put(records, removed)))
        with records.looked_up([live, removed, new, FOREIGN[0]]):
            assert put(records, live) == entry
            assert records.get(records.put(removed, [], '"2027-01-01T00:00:00Z"')).recorded_at == NOW
            assert put(records, new) == put(records, new)
        elsewhere = put(Records(log), FOREIGN[0])
        assert put(records, FOREIGN[0]) == elsewhere


@pytest.mark.parametrize("named", [lambda n: mint("run", [n]), lambda n: f"http://example.org/{n}/{'x' * 40}"])
def test_a_look_up_takes_no_more_steps_among_more_records(named):
    def steps(size):
        with closing(Log()) as log, log.transaction():
            records, counted, iri = Records(log), [], named(5)
            for n in range(size):
                records.claims.vouch(f"run:{n}", [put(records, named(n))])
            before = log.head.seq
            log.db.set_progress_handler(lambda: counted.append(1), 1)
            put(records, iri, "another")
            assert (records.exists(iri), records.existing([iri]), records.families(iri)) == (True, {iri}, ["run:5"])
            assert (len(records.live(iri)), len(records.live_under(iri)), len(records.changes_since(before)[0])) == (
                2,
                1,
                1,
            )
            assert (len(list(records.fetch([iri]))), records.has_ever_had("urn:lineage-kg:group:")) == (3, False)
            return len(counted)

    assert steps(300) < 1.2 * steps(10)


def test_a_document_is_found_in_no_more_steps_among_more():
    def steps(size):
        with closing(Log()) as log, log.transaction():
            documents, counted = Documents(log), []
            made = [
                Document("test", digest_text(str(n)), {}, (f"run:{n}",), offers=(f"x{n}#v",), ties=(f"t{n} a",))
                for n in range(size)
            ]
            for document in made:
                documents.add(document, "ingest")
            log.staged_documents.clear()
            log.db.set_progress_handler(lambda: counted.append(1), 1)
            reader = Document("test", "", {}, ("run:reader",), reads=("x5",))
            found = documents.keyed("run:5"), documents.first_tied("t5 ", ()), list(documents.context([reader]))
            assert (found, documents.ingest_of(made[5].digest)) == (([made[5]],) * 3, "ingest")
            documents.rewrite(made[5])
            documents.withdraw(made[5], "")
            assert made[5].digest not in documents
            return len(counted)

    assert steps(300) < 1.2 * steps(10)


@pytest.mark.parametrize(
    "name",
    [
        mint("run", [1]),
        mint("k" * 15, [1]),
        mint("k" * 16, [1]),
        mint("run", [1]).upper(),
        mint("run", [1]) + "\n",
        digest_text("a"),
        digest_text("a")[:-2],
    ],
)
def test_a_name_and_a_text_that_mentions_it_come_back_as_they_were(name):
    text = f"<{name}> {name}0 {name}a {name}: \xff\xfe7 {digest_text('a')}{'0' * 40}"
    with closing(Log()) as log, log.transaction():
        for own in (name, "other", name):
            log.append(Action.ADD, own, text)
        log.packing.forget()
        read = log.db.execute("SELECT name, plain(name, content) FROM entries").fetchall()
    assert read == [(name, text), ("other", text), (name, text)]


def test_a_journal_from_between_two_releases_is_refused_with_a_way_out(tmp_path):
    with closing(Log(path := tmp_path / "journal.sqlite")) as log:
        log.db.executescript(
            "DROP TABLE entries; CREATE TABLE entries (seq INTEGER PRIMARY KEY, action, name, digest, chain, content)"
        )
    with pytest.raises(StoreError, match="kg export"):
        Log(path)


def test_a_note_on_a_table_that_the_format_lacks_is_refused_with_a_way_out():
    with closing(Log()) as log:
        with log.transaction() as moment:
            log.append(Action.TABLES, "", '{"+claims":{"run:a":[1]}}')
            log.commit("odd", moment)
        with pytest.raises(StoreError, match="kg export"):
            verification.check(log)


def test_each_changed_entry_of_a_commit_is_named_and_a_forged_checksum_breaks_the_chain():
    def journal(*words):
        log = Log()
        with log.transaction() as moment:
            for word in words:
                log.append(Action.SHAPES, "team", word)
            log.commit("shapes", moment)
        return log

    with closing(journal("a", "b", "c")) as log, closing(journal("x", "b", "z")) as forged:
        log.db.execute("UPDATE entries SET content = iif(seq = 1, 'x', 'z') WHERE seq IN (1, 3)")
        assert [finding.focus for finding in verification.check(log)] == ["entry 1", "entry 3"]
        checksums = forged.db.execute("SELECT chain, seq FROM entries WHERE seq <= 3")
        log.db.executemany("UPDATE entries SET chain = ? WHERE seq = ?", checksums)
        assert [finding.focus for finding in verification.check(log)] == [f"entry {log.head.seq}"]
