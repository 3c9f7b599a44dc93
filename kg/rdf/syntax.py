"""Reads users' RDF files: Turtle, N-Triples, N-Quads, TriG, JSON-LD and RDF/XML.

Nothing here reaches the network, so a JSON-LD file must carry its context. Literals stay as they are
written, and named graphs are read as one graph.
"""

import gzip
import hashlib
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator, Set
from pathlib import Path
from xml.parsers import expat

import pyoxigraph as ox

from kg.errors import InputError
from kg.rdf.terms import Triple

_BY_EXTENSION = {
    ".ttl": ox.RdfFormat.TURTLE,
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".jsonld": ox.RdfFormat.JSON_LD,
    ".rdf": ox.RdfFormat.RDF_XML,
}
_XML_DECLARATION = re.compile(rb"""\A(<\?xml[^>]*?encoding\s*=\s*["'])([\w.-]+)""")
_XML_START = re.compile(rb"\s*(<\?xml|<!--|<!DOCTYPE|<[\w.:-]+\s)")
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*\Z')
_POSITION = re.compile(r"^Parser error (at|between) line.*?: ")


class RdfFile:
    """One file, read into memory. Raises InputError, here or when its triples are read."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """With `content`, the path only names the file, as for standard input."""
        self.source = str(path)
        try:
            content = path.read_bytes() if content is None else content
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", self.source) from error
        self._content = _as_utf8(_unzipped(content, self.source), self.source)
        self._base = path.resolve().as_uri()
        extension = Path(path.name.lower().removesuffix(".gz")).suffix
        self.format = _BY_EXTENSION.get(extension) or _format_of(self._content)

    def triples(self) -> Iterator[Triple]:
        """Blank nodes get labels that no other file has, and that are the same each time."""
        if self.format == ox.RdfFormat.RDF_XML:
            self._check_xml()
        yield from self._parse(self._content)
        if self.format == ox.RdfFormat.JSON_LD:
            self._check_ids()

    def lines(self, nodes: Set[str]) -> dict[str, int]:
        """Where each node is first described, or else mentioned. JSON-LD is parsed whole, and gives none."""
        if self.format == ox.RdfFormat.JSON_LD:
            return {}
        reader = _LineReader(self._content)
        described: dict[str, int] = {}
        mentioned: dict[str, int] = {}
        for s, _, o in self._parse(reader):
            if s in nodes:
                described.setdefault(s, reader.line)
                if len(described) == len(nodes):
                    break
            if o in nodes:
                mentioned.setdefault(o, reader.line)
        return mentioned | described

    def _check_xml(self) -> None:
        """Oxigraph takes a file that was cut short for a whole one, and expands entities without limit."""
        try:
            expat.ParserCreate().Parse(self._content, True)
        except expat.ExpatError as error:
            reason = f"not well-formed XML: {expat.ErrorString(error.code)}"
            raise InputError(reason, self.source, error.lineno) from error

    def _check_ids(self) -> None:
        """JSON-LD drops a node whose @id is no IRI, and with it whatever a shape would have found."""
        try:
            for s, _, o, _ in ox.parse(self._content, self.format, base_iri=self._base, lenient=True):
                for name in (node.value for node in (s, o) if isinstance(node, ox.NamedNode)):
                    ox.NamedNode(name)
        except ValueError as error:
            raise InputError(f"{name!r} is no IRI: {error}", self.source) from error

    def _parse(self, content: "bytes | _LineReader") -> Iterator[Triple]:
        stem = hashlib.sha256(self._base.encode()).hexdigest()[:8]
        blanks: dict[str, str] = {}
        share = sys.intern
        try:
            for quad in ox.parse(content, self.format, base_iri=self._base):
                s, o = str(quad.subject), str(quad.object)
                if o[0] != '"' and " " in o:
                    raise InputError("has a triple term, and only RDF 1.1 is supported", self.source)
                if s[0] == "_":
                    s = blanks.setdefault(s, f"_:f{stem}n{len(blanks)}")
                if o[0] == "_":
                    o = blanks.setdefault(o, f"_:f{stem}n{len(blanks)}")
                yield share(s), share(str(quad.predicate)), share(o)
        except SyntaxError as error:
            raise self._refusal(error, content) from error

    def _refusal(self, error: SyntaxError, content: "bytes | _LineReader") -> InputError:
        reason, line = _POSITION.sub("", error.msg), error.lineno
        if "LoadDocumentCallback" in reason or "remote context" in reason:
            reason = "it refers to a context elsewhere, and nothing is fetched. Put the context in the file"
        if line is None and self.format == ox.RdfFormat.RDF_XML:
            if isinstance(content, _LineReader):
                line = content.line
            else:
                # The XML parser names no place. Fed a line at a time, it fails again where it stands.
                for _ in self._parse(_LineReader(content)):
                    pass
        return InputError(f"not valid {self.format.name}: {reason}", self.source, line)


class _LineReader(io.BytesIO):
    """Hands a parser one line at a time, and so knows on which line it stands."""

    line = 0
    _at_start = True

    def read(self, size: int | None = -1, /) -> bytes:
        piece = self.readline(size)
        if piece:
            self.line += self._at_start
            self._at_start = piece.endswith(b"\n")
        return piece


def _unzipped(content: bytes, source: str) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"a damaged gzip file: {error}", source) from error


def _as_utf8(content: bytes, source: str) -> bytes:
    declared = _XML_DECLARATION.match(content)
    encoding = declared[2].decode() if declared else json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise InputError(f"declares the unknown encoding {encoding}", source, 1) from error
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(f"not valid {encoding.upper()} text. Save it as UTF-8", source, line) from error
    return _XML_DECLARATION.sub(rb"\1utf-8", text.encode())


def _format_of(content: bytes) -> ox.RdfFormat:
    if _XML_START.match(content):
        return ox.RdfFormat.RDF_XML
    if _JSON_START.match(content):
        return ox.RdfFormat.JSON_LD
    # TriG takes in Turtle and N-Triples. Only N-Quads has a fourth term.
    try:
        first = next(ox.parse(content, ox.RdfFormat.N_QUADS), None)
    except SyntaxError:
        return ox.RdfFormat.TRIG
    is_quad = first is not None and not isinstance(first.graph_name, ox.DefaultGraph)
    return ox.RdfFormat.N_QUADS if is_quad else ox.RdfFormat.TRIG
