"""Changes a remote graph, subject by subject, and reads back what it sent. Others' triples are left alone."""

from collections.abc import Collection, Set

from kg.errors import StoreError
from kg.index import querylib
from kg.index.remote.connection import TRIPLES_PER_STATEMENT, Connection
from kg.index.remote.marker import Marker, Markers
from kg.index.remote.milliseconds import as_held, cut
from kg.index.remote.paging import RemoteGraph
from kg.index.stamp import STAMP
from kg.journal.log import Log
from kg.journal.records import IRI_IS
from kg.model.edgesets import ASSERTION
from kg.rdf.expansion import IMPLIED_KINDS
from kg.rdf.ontology import alignment
from kg.rdf.terms import LIN, TYPE, Triple, from_ntriples, term, to_ntriples
from kg.sparql.protocol import Queryable

_DERIVED_SUBJECTS = ("<urn:lineage-kg:hop:", f"<{STAMP}>")
_SPELLED_OUT = tuple(f"<{kind}" for kind in (ASSERTION, *IMPLIED_KINDS))
"""The full form has these for the members of groups, and the journal has no record of them."""
_PROJECTED = ("wasDerivedFrom", "wasInfluencedBy", "qualifiedDerivation", "Derivation", "entity", "hadActivity")


def is_lineage(triple: Triple) -> bool:
    """Whether it is in the profile's own vocabulary, and so can change an answer."""
    _, predicate, value = triple
    return (value if predicate == TYPE else predicate).startswith(f"<{LIN}")


class Ownership:
    """A triple is ours if this store recorded it, or could have derived it. Others' notes on a record are not."""

    def __init__(self, log: Log, local: Queryable, *, all_lineage: bool = False) -> None:
        """With `all_lineage`, the records of other stores count as ours."""
        self._db, self._local, self._all_lineage = log.db, local, all_lineage
        self._derived = {*alignment().values(), *(term(f"prov:{name}") for name in _PROJECTED)}

    def __call__(self, triple: Triple) -> bool:
        subject, predicate, value = triple
        if is_lineage(triple):
            return self._all_lineage or self.knows(subject)
        if (value if predicate == TYPE else predicate) in self._derived:
            return (self._all_lineage and subject.startswith("<urn:lineage-kg:")) or self.knows(subject)
        if subject == f"<{STAMP}>":
            return predicate == term("dct:conformsTo")
        query = f"""SELECT plain(name, content) FROM records JOIN entries ON seq = added
            WHERE {IRI_IS} AND instr(plain(name, content), :line)"""
        versions = self._db.execute(query, {"iri": subject[1:-1], "line": f"{subject} {predicate} "}).fetchall()
        return any(triple in (ours, cut(ours)) for (content,) in versions for ours in from_ntriples(content))

    def knows(self, subject: str) -> bool:
        query = f"SELECT 1 FROM records WHERE {IRI_IS}"
        if subject.startswith(_DERIVED_SUBJECTS) or self._db.execute(query, {"iri": subject[1:-1]}).fetchone():
            return True
        return subject.startswith(_SPELLED_OUT) and any(querylib.triples(self._local, [subject[1:-1]]))


class Changes:
    """The changes of one publish. The marker says "unfinished" from the first change on."""

    def __init__(self, connection: Connection, position: str, *, compact: bool = False) -> None:
        self._connection, self._position, self.compact = connection, position, compact
        self.remote, self.markers = RemoteGraph(connection), Markers(connection)
        self.begun: Marker | None = None
        self.added = self.removed = 0
        self.milliseconds = False
        """Whether the server is known to cut times to the millisecond. Only then does a cut time count as ours."""

    def mirror(self, local: Queryable, subjects: Collection[str], is_ours: Ownership) -> int:
        """Make these subjects match the local graph. Returns how many of their triples belong to others."""
        wanted, held = set(querylib.triples(local, subjects)), set(querylib.triples(self.remote, subjects))
        if self.milliseconds:
            wanted = as_held(wanted, held)
        stale = {triple for triple in held - wanted if is_ours(triple)}
        self.make(wanted - held, stale, wanted)
        return len(held - wanted - stale)

    def make(self, added: Set[Triple], removed: Set[Triple], staying: Set[Triple] = frozenset()) -> None:
        """`staying` lists triples to keep that may share a subject and property with a removed triple."""
        if not added and not removed:
            return
        self.begun = self.begun or self.markers.begin(self._position, compact=self.compact)
        # A server may store a literal in another form than it returns, so all values of its property are deleted.
        properties = {(s, p) for s, p, o in removed if o[0] != "<"}
        self._delete(sorted(triple for triple in removed if triple[:2] not in properties), sorted(properties))
        sent = added | {triple for triple in staying if triple[:2] in properties}
        for part in querylib.parts(sorted(sent), self._connection.triples_per_insert):
            self._connection.insert(part)
        self._verify(sent, removed)
        self.added += len(added)
        self.removed += len(removed)

    def finish(self, before: Marker | None, fingerprint: str | None, foreign: int, merged_times: int = 0) -> None:
        after = Marker(self._position, None, fingerprint, foreign, self.milliseconds, merged_times, self.compact)
        if not self.begun and after == before:
            return
        if self.markers.read() != (self.begun or before):
            if not self.begun:
                raise StoreError(f"another publish is writing to {self.remote.address}. Publish again after it.")
            # This publish's writes may have arrived after the other publish checked the graph.
            self.markers.write(self.begun)
            raise StoreError(f"another publish wrote to {self.remote.address} at the same time. Publish again.")
        self.markers.write(after)

    def _delete(self, triples: list[Triple], properties: list[tuple[str, str]]) -> None:
        graph = f"GRAPH <{self.remote.address.graph}>"
        for part in querylib.parts(triples, TRIPLES_PER_STATEMENT):
            self._connection.update(f"DELETE DATA {{ {graph} {{\n{to_ntriples(part)}}} }}")
        for predicate in sorted({predicate for _, predicate in properties}):
            pattern = f"{graph} {{ ?s {predicate} ?o }}"
            for some in querylib.parts((s for s, p in properties if p == predicate), TRIPLES_PER_STATEMENT):
                self._connection.update(
                    f"DELETE {{ {pattern} }} WHERE {{ VALUES ?s {{ {' '.join(some)} }} {pattern} }}"
                )

    def _verify(self, sent: Set[Triple], removed: Set[Triple]) -> None:
        held = set(querylib.triples(self.remote, sorted({s[1:-1] for s, _, _ in sent | removed})))
        arrived = as_held(sent, held)
        self.milliseconds |= arrived != sent
        faults = {"did not arrive as they were sent": arrived - held, "were not removed": (removed & held) - arrived}
        for fault, triples in faults.items():
            if triples:
                subject, predicate, _ = min(triples)
                raise StoreError(
                    f"triples in {self.remote.address} {fault}: {len(triples)}, such as {predicate} of {subject}. "
                    "The graph stays marked as incomplete, and no question is answered from it."
                )
