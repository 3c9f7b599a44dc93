"""The embedded index: Oxigraph, in a folder or in memory."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, cast

import pyoxigraph as ox

from kg.errors import StoreError
from kg.index import querylib, repeats, series, tallies
from kg.index.outlines import Outlines
from kg.index.repeats import Repeats
from kg.index.series import POSITION, Lists
from kg.index.tallies import Tallies
from kg.index.whole import Whole
from kg.rdf.terms import LIN, TYPE, Triple, literal, to_ntriples
from kg.sparql.protocol import Row

# The position sits in a named graph, and changes in the same transaction as the data. After a crash the two
# therefore agree. No query sees any other named graph.
_IN_SIGHT: list[ox.NamedNode | ox.BlankNode] = [ox.NamedNode(POSITION)]
_DAMAGE = re.compile(r"Corruption|Not able to find the string|Invalid term encoding|No such file.*\.sst|\.sst: No such")
_FOLLOWED = series.READ | tallies.READ | repeats.READ | {TYPE}
_SMALL_LOAD = 2**20
"""Up to so many characters, a transaction is cheaper than the bulk loader's threads and files."""
_SPENT_LOG_BYTES = 2**18
_MERGED_WHOLE_BYTES = 2**29


def is_damage(error: BaseException) -> bool:
    """Whether Oxigraph found its files damaged. It has no exception class for that, and may notice in any read."""
    return isinstance(error, RuntimeError | OSError) and _DAMAGE.search(str(error)) is not None


def table_sizes(folder: Path) -> dict[int, int]:
    """The size of each of RocksDB's table files, by inode. Empty if a merge removed one meanwhile."""
    with suppress(FileNotFoundError):
        return {found.st_ino: found.st_size for found in map(Path.stat, folder.glob("*.sst"))}
    return {}


class Quads(NamedTuple):
    """A change, in TriG."""

    gained: str
    lost: str


class _Hashed:
    """A file that keeps only the digest of what is written to it."""

    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()

    def write(self, data: bytes) -> int:
        self.sha256.update(data)
        return len(data)

    def flush(self) -> None:
        pass


class EmbeddedIndex:
    def __init__(self, folder: Path | None = None, *, read_only: bool = False) -> None:
        opened = ox.Store.read_only(str(folder)) if read_only else ox.Store(folder and str(folder))
        self._store: ox.Store | None = opened
        self._folder, self._unflushed = folder, False
        # RocksDB sets its diagnostic log aside at each opening for writing: over 100 KB for every command.
        for old in folder.glob("LOG.old.*") if folder and not read_only else ():
            old.unlink(missing_ok=True)

    @property
    def oxigraph(self) -> ox.Store:
        if self._store is None:
            raise StoreError("the index is closed")
        return self._store

    @property
    def lists(self) -> Lists:
        return Lists(lambda: self.oxigraph)

    @property
    def outlines(self) -> Outlines:
        """They are kept where the lists are."""
        return Outlines(Whole(lambda: self.oxigraph))

    @property
    def tallies(self) -> Tallies:
        """They too are kept where the lists are."""
        return Tallies(Whole(lambda: self.oxigraph))

    @property
    def repeats(self) -> Repeats:
        """And so are they."""
        return Repeats(Whole(lambda: self.oxigraph))

    def select(self, query: str) -> Iterable[Row]:
        return cast(ox.QuerySolutions, self.oxigraph.query(query, named_graphs=_IN_SIGHT))

    def ask(self, query: str) -> bool:
        return bool(self.oxigraph.query(query, named_graphs=_IN_SIGHT))

    def construct(self, query: str) -> Iterable[ox.Triple]:
        return cast(ox.QueryTriples, self.oxigraph.query(query, named_graphs=_IN_SIGHT))

    def position(self) -> str | None:
        """The journal position that the last write recorded."""
        for quad in self.oxigraph.quads_for_pattern(None, None, None, ox.NamedNode(POSITION)):
            return cast(ox.Literal, quad.object).value
        return None

    def apply(
        self, added: Iterable[Triple], removed: Iterable[Triple], position: str, *, loaded: Iterable[Triple] = ()
    ) -> Quads:
        """Change the triples and the position in one transaction, and give what that did to the named graphs.

        `loaded` were added with `bulk_load` before it.
        """
        added, removed = list(added), list(removed)
        gained, lost = self._following([*added, *loaded], removed) if self.lists.are_kept else ("", "")
        mark = f"GRAPH <{POSITION}> {{ <{POSITION}> <{POSITION}> {literal(position)} }}"
        self._unflushed = True
        self.oxigraph.update(
            f"DELETE WHERE {{ GRAPH <{POSITION}> {{ <{POSITION}> <{POSITION}> ?old }} }} ;"
            f"DELETE DATA {{ {to_ntriples(removed)} {lost} }} ; INSERT DATA {{ {to_ntriples(added)} {gained} {mark} }}"
        )
        return Quads(gained, lost)

    def _following(self, added: list[Triple], removed: list[Triple]) -> Quads:
        """What a change does to the lists, the outlines, the tallies and the repeats."""
        # A first build has a million triples, so they are sifted once for three of the four.
        followed = [triple for triple in added if triple[1] in _FOLLOWED]
        # A record's class comes with its first triples. Of such a record the change has all, so none need be read.
        new = {s for s, p, o in followed if p == TYPE and o.startswith(f"<{LIN}")} - {s for s, _, _ in removed}
        gained, lost = zip(
            self.lists.changed(followed, removed, new),
            self.outlines.changed(added, removed),
            self.tallies.changed(followed, removed, new),
            self.repeats.changed(followed, removed, new),
            strict=True,
        )
        return Quads("".join(gained), "".join(lost))

    def edit(self, change: Quads) -> None:
        """Make a change as it is, with no transaction, and with no regard to the lists or the position."""
        self._unflushed = True
        for quad in ox.parse(change.lost, ox.RdfFormat.TRIG):
            self.oxigraph.remove(quad)
        self.oxigraph.load(change.gained, ox.RdfFormat.TRIG)

    def keep_lists(self) -> None:
        """Make the lists of recent records, and all that is kept with them. From then on `apply` keeps them in step."""
        self._unflushed = True
        lists = map("".join, querylib.parts(self.lists.all_quads()))
        for quads in chain(self.outlines.all_quads(), self.tallies.all_quads(), self.repeats.all_quads(), lists):
            self.oxigraph.update(f"INSERT DATA {{ {quads} }}")

    def bulk_load(self, ntriples: str) -> None:
        """Add triples. A large load is no transaction, so a crash can leave a part of it. `apply` must follow."""
        self._unflushed = True
        load = self.oxigraph.bulk_load if len(ntriples) > _SMALL_LOAD else self.oxigraph.load
        load(ntriples, ox.RdfFormat.N_TRIPLES, lenient=True)

    def finish_merges(self) -> None:
        """Closing the index would cancel them, and leave their work to the next command.

        A large index merges a part at a time, so it is left to do that.
        """
        if self._folder and 0 < sum(table_sizes(self._folder).values()) < _MERGED_WHOLE_BYTES:
            self.oxigraph.optimize()

    def digest(self) -> bytes:
        """A hash of all triples in Oxigraph's key order, and of the lists. Equal digests mean equal graphs."""
        hashed = _Hashed()
        self.oxigraph.dump(cast(IO[bytes], hashed), ox.RdfFormat.N_TRIPLES, from_graph=ox.DefaultGraph())
        hashed.write(self.lists.digest())
        return hashed.sha256.digest()

    def close(self) -> None:
        store, self._store = self._store, None
        if store is None or not self._unflushed:
            return
        store.flush()
        del store
        # RocksDB keeps up to ten spent write-ahead logs for reuse, and deletes them only as it is opened.
        if self._folder and sum(log.stat().st_size for log in self._folder.glob("*.log")) > _SPENT_LOG_BYTES:
            with suppress(OSError):
                EmbeddedIndex(self._folder).close()
