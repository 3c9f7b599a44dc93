"""Users' RDF files are read whatever their syntax and encoding, or refused with the place."""

import gzip
from pathlib import Path

import pytest

from kg.errors import InputError
from kg.rdf.syntax import RdfFile

RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:x="urn:x:"'
SAME = {
    "ttl": '@prefix x: <urn:x:> .\n\nx:a x:p "é" .\n',
    "nt": '# a comment\n\n<urn:x:a> <urn:x:p> "é" .\n',
    "nq": '\n\n<urn:x:a> <urn:x:p> "é" <urn:x:g> .\n',
    "trig": 'PREFIX x: <urn:x:>\nx:g {\n  x:a x:p "é" }\n',
    "jsonld": '{"@context": {"x": "urn:x:"},\n "@id": "x:a", "x:p": "é"}',
    "rdf": f'<?xml version="1.0"?>\n<rdf:RDF {RDF}>\n<rdf:Description rdf:about="urn:x:a" x:p="é"/>\n</rdf:RDF>',
}
TRIPLE = ("<urn:x:a>", "<urn:x:p>", '"é"')


@pytest.mark.parametrize("syntax", SAME)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_every_syntax_is_read_by_name_or_by_content(syntax: str, encoding: str) -> None:
    content = SAME[syntax].encode(encoding)
    for name in (f"a.{syntax}", f"a.{syntax.upper()}.gz", "a", "a.txt.gz"):
        file = RdfFile(Path(name), gzip.compress(content) if name.endswith(".gz") else content)
        assert list(file.triples()) == [TRIPLE]
        assert file.lines({"<urn:x:a>"}) == ({} if syntax == "jsonld" else {"<urn:x:a>": 3})


def test_xml_is_read_in_the_encoding_that_it_declares() -> None:
    content = SAME["rdf"].replace('"1.0"', '"1.0" encoding="ISO-8859-1"').encode("latin-1")
    assert list(RdfFile(Path("a.owl"), content).triples()) == [TRIPLE]


def test_literals_stay_as_written() -> None:
    ((_, _, value),) = RdfFile(Path("a.ttl"), b"<urn:x:a> <urn:x:p> 1.50 .").triples()
    assert value.startswith('"1.50"')


def test_two_files_share_no_blank_node() -> None:
    first, second = (next(RdfFile(Path(name), b"_:b <urn:x:p> 1 .").triples()) for name in ("a.ttl", "b.ttl"))
    assert first[0] != second[0]


ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 8))
BROKEN = {
    "a typo": ("a.ttl", b"<urn:x:a> <urn:x:p> 1 .\n<urn:x:a> x:p 1 .", 2, "Turtle"),
    "the wrong encoding": ("a.ttl", b'\n\n<urn:x:a> <urn:x:p> "\xe9" .', 3, "UTF-8"),
    "Turtle cut short": ("a.ttl", b"<urn:x:a> <urn:x:p> 1 ;", 1, "Turtle"),
    "XML cut short": ("a.rdf", SAME["rdf"].removesuffix("</rdf:RDF>").encode(), 4, "XML"),
    "XML that is no RDF": ("a.rdf", SAME["rdf"].replace("urn:x:a", "a b").encode(), 3, "RDF/XML"),
    "entities without end": (
        "a.rdf",
        f'<!DOCTYPE r [<!ENTITY e0 "aaaaaaaaaa">{ENTITIES}]><r>&e7;</r>'.encode(),
        1,
        "amplification",
    ),
    "gzip cut short": ("a.ttl.gz", gzip.compress(b"<urn:x:a> <urn:x:p> 1 .")[:-6], None, "gzip"),
    "broken JSON": ("a.json", b'{"@id":\n}', 2, "JSON-LD"),
    "a context elsewhere": ("a.jsonld", b'{"@context": "context.jsonld"}', None, "nothing is fetched"),
    "an id that JSON-LD would drop": ("a.jsonld", b'{"@id": "urn:a b", "urn:p": 1}', None, "no IRI"),
    "a triple term": ("a.ttl", b"<urn:a> <urn:p> <<( <urn:a> <urn:p> 1 )>> .", None, "RDF 1.1"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_is_refused_with_its_place(case: str) -> None:
    name, content, line, words = BROKEN[case]
    with pytest.raises(InputError, match=words) as refusal:
        list(RdfFile(Path(name), content).triples())
    assert (refusal.value.source, refusal.value.line) == (name, line)


def test_a_missing_file_is_an_input_error(tmp_path: Path) -> None:
    with pytest.raises(InputError, match=r"absent\.ttl: cannot be read"):
        RdfFile(tmp_path / "absent.ttl")
