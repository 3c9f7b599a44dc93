"""A tag is not lost on its way, and can be a check."""

import pytest

from tests.support import SPARK, columns, feed, field, job, table

pytestmark = pytest.mark.held

COPY, HASH = "DIRECT/IDENTITY", "DIRECT/TRANSFORMATION"


def schema(*names):
    nested = (name if isinstance(name, tuple) else (name,) for name in names)
    return {"fields": [{"name": name, **(schema(*inner) if inner else {})} for name, *inner in nested]}


def people(tagged="email", *names):
    return table("raw", schema=schema(*names or ("id", "email")), tags={"tags": [pii(tagged)]})


def pii(column):
    return {"key": "pii", "value": "true", "field": column}


def spark(run, minute, source, name, fields=None, **facets):
    lineage = {"columnLineage": columns(**fields)} if fields else {}
    return job(run, minute, [source], [table(name, **lineage, **facets)], producer=SPARK)


def flows(store, **options):
    return {(f.name, f.column): (f.masked, f.basis) for f in store.tagged("pii", **options).flows}


def test_a_column_that_the_lineage_leaves_out_may_hold_the_values(store):
    fields = {"id": [field("raw", "id", COPY)], "loaded_at": []}
    feed(store, spark("a", 0, people(), "mart", fields, schema=schema("id", "mail", "loaded_at")))
    assert flows(store) == {("mart", "mail"): (False, "possible")}
    assert any("what went into mail" in gap.reason for gap in store.tagged("pii").gaps)
    assert store.depends("mart", "raw", target_column="mail", source_column="email").leads
    assert not store.depends("mart", "raw", target_column="id", source_column="email").leads


def test_a_nested_field_that_the_lineage_leaves_out_may_hold_them(store):
    fields = {"contact.id": [field("raw", "id", COPY)]}
    feed(store, spark("a", 0, people(), "mart", fields, schema=schema(("contact", "id", "mail"))))
    assert flows(store) == {("mart", "contact.mail"): (False, "possible")}


def test_a_left_out_column_that_only_another_job_knows_of_may_hold_them(store):
    reader = spark("b", 5, "mart", "export", {"to": [field("mart", "mail", COPY)]})
    feed(store, spark("a", 0, people(), "mart", {"id": [field("raw", "id", COPY)]}), reader)
    assert flows(store) == {("mart", "mail"): (False, "possible"), ("export", "to"): (False, "possible")}


def test_a_left_out_column_does_not_unmask_its_neighbours(store):
    fields = {"hash": [field("raw", "email", HASH, masking=True)]}
    feed(store, spark("a", 0, people(), "mart", fields, schema=schema("hash", "loaded_at")))
    assert flows(store)["mart", "hash"] == (True, "evidenced")


def test_a_plain_copy_of_the_table_unmasks_the_column_that_another_job_hashes(store):
    hashed = spark("a", 0, people(), "mart", {"email": [field("raw", "email", HASH, masking=True)]})
    feed(store, hashed, spark("b", 5, people(), "mart"))
    assert flows(store) == {("mart", "email"): (False, "evidenced"), ("mart", None): (False, "possible")}


@pytest.mark.parametrize(
    ("written", "read", "reaches"),
    [
        ("Email", "email", True),
        ("contact.email", "contact", True),
        ("contact", "Contact.email", True),
        ("items.owner.email", "items", True),
        ("items", "items[0].owner", True),
        ("contact.email", "contact.phone", False),
        ("contact", "contact_id", False),
    ],
)
def test_values_may_go_on_under_another_name_of_their_column(store, written, read, reaches):
    first = spark("a", 0, people(), "mart", {written: [field("raw", "email", COPY)]})
    second = spark("b", 5, "mart", "export", {"out": [field("mart", read, COPY)]})
    other = spark("c", -5, "else", "mart", {read: [field("else", "x", COPY)]})
    feed(store, first, second, other)
    assert flows(store).get(("export", "out")) == ((False, "possible") if reaches else None)
    for source, column in (("raw", "email"), ("mart", written)):
        answer = store.depends("export", source, target_column="out", source_column=column)
        assert (answer.verdict, bool(answer.leads)) == ("unknown", reaches)


def test_two_columns_of_one_table_may_differ_only_in_case(store):
    fields = {"Email": [field("raw", "email", COPY)], "email": [field("raw", "id", COPY)]}
    first = spark("a", 0, people(), "mart", fields, schema=schema("Email", "email"))
    feed(store, first, spark("b", 5, "mart", "export", {"out": [field("mart", "email", COPY)]}))
    assert list(flows(store)) == [("mart", "Email")]


def steward(store, tags, date, agent=None):
    path = store.path.parent / "tags.yaml"
    signed = f", agent: {agent}" if agent else ""
    path.write_text(f"namespace: db\ndatasets: [{{dataset: loans, tags: {tags}, date: {date}{signed}}}]")
    result = store.ingest(path)
    assert not result.rejected
    return result


@pytest.mark.parametrize(("date", "agent"), [("2026-03-01", "Risk"), ("2026-03-02", "Risk"), ("2026-03-02", None)])
def test_one_stewards_tags_leave_anothers(store, date, agent):
    steward(store, "[{name: pii, column: note}]", "2026-03-01", "Privacy")
    steward(store, "[{name: pii, column: amount}]", date, agent)
    assert [ref.column for ref in store.tagged("pii").tagged] == ["amount", "note"]


def test_a_steward_takes_off_only_their_own_tags_and_is_told(store):
    steward(store, "[{name: pii, column: note}]", "2026-03-01", "Privacy")
    steward(store, "[{name: pii, column: amount}]", "2026-03-02", "Risk")
    result = steward(store, "[]", "2026-03-03", "Risk")
    assert [ref.column for ref in store.tagged("pii").tagged] == ["note"]
    assert "Those signed by Privacy stay" in result.findings[0].message


def test_a_tag_on_a_column_does_not_narrow_another_stewards_tag_on_the_table(store):
    steward(store, "[{name: pii}]", "2026-03-01", "Privacy")
    steward(store, "[{name: pii, column: amount}]", "2026-03-02", "Risk")
    assert {ref.column for ref in store.tagged("pii").tagged} == {None, "amount"}


def test_indirect_follows_a_filter_and_deny_fails_on_what_is_reached(store, run):
    lineage = columns([field("raw", "email", "INDIRECT/FILTER")], id=[field("raw", "id", COPY)])
    feed(
        store,
        job("a", 0, [people()], [table("mart", columnLineage=lineage)], producer=SPARK),
        spark("b", 5, "mart", "report", {"n": [field("mart", "id", COPY)]}),
        spark("c", 5, people(), "export", {"h": [field("raw", "email", HASH, masking=True)]}),
    )
    steered = {(f.name, f.column, f.basis) for f in store.tagged("pii", indirect=True).flows if f.indirect}
    assert steered == {("mart", None, "evidenced"), ("report", "n", "evidenced")}
    checks = {"report": 0, "report --indirect": 1, "export": 1, "raw": 1, "report --deny export": 1, "reprot": 2}
    assert {check: run("tagged", "pii", "--deny", *check.split()).exit_code for check in checks} == checks
    assert run.json("tagged", "pii", "--deny", "report")["denied"][0]["verdict"] == "unknown"


def test_a_failed_attempt_whose_columns_are_unknown_leaves_no_column_of_its_table_masked(store):
    def hashing(source, column):
        said = field(source, column, HASH)
        return [{**said, "transformations": [{**each, "masking": True} for each in said["transformations"]]}]

    hashed = spark("hash", 0, people(), "mart", {"mail": hashing("raw", "email")})
    copied = spark(
        "copy", 20, "mart", "report", {"mail": [field("mart", "mail", COPY)], "key": hashing("mart", "mail")}
    )
    feed(store, hashed, copied)
    assert all(masked for masked, _ in flows(store).values())
    feed(store, job("failed", 10, ["raw"], ["mart"], "FAIL", producer=SPARK))
    masked = {place: masked for place, (masked, _) in flows(store).items()}
    assert masked == {("mart", "mail"): False, ("report", "mail"): False, ("report", "key"): True}
