"""YAML, sheets and SQL are read alike, however they were saved."""

import pytest

from tests.authored.support import ingest_text

pytestmark = pytest.mark.held

FILES = {
    "a.yaml": "datasets: ['{}']\r\n",
    "a.csv": "source,target,agent,evidence,date\r\n{},b,Steward,T-1,2026-03-02\r\n",
    "a.sql": 'insert into b select a from "{}";\r\n',
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["société", "5€"])
def test_a_short_file_keeps_its_letters(store, name, encoding, word):
    result = ingest_text(store, FILES[name].format(word).encode(encoding), name, namespace="postgres")
    assert f'"{word}"' in store.export()
    assert ("encoding" in [finding.rule for finding in result.findings]) == (encoding == "cp1252")


@pytest.mark.parametrize("name", FILES)
def test_another_code_page_is_never_read_silently(store, name):
    result = ingest_text(store, FILES[name].format("Отчёт").encode("cp1251"), name, namespace="db")
    assert [finding.line for finding in result.findings if finding.rule == "encoding"] == [2 if "csv" in name else 1]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "damage"), [("utf-16", b"x"), ("utf-8-sig", b"\xe9"), ("cp1252", b"\x81")], ids=ascii
)
def test_a_damaged_file_is_refused(store, name, encoding, damage):
    result = ingest_text(store, FILES[name].format("é").encode(encoding) + damage, name, namespace="db")
    assert (result.accepted, result.rejected) == (0, 1)
    assert "Save it as UTF-8" in result.findings[0].message


def test_rows_in_two_encodings_keep_their_letters(store):
    rows = FILES["a.csv"].format("société").encode() + "années,b,Steward,T-1,2026-03-02\r\n".encode("cp1252")
    result = ingest_text(store, rows, "a.csv", namespace="db")
    assert [finding.line for finding in result.findings if finding.rule == "encoding"] == [3]
    assert all(f'"{word}"' in store.export() for word in ("société", "années"))
