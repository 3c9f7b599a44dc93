"""The records of reads and writes. Every source's write becomes a record here."""

from collections.abc import Iterator

from kg.model.record import Record
from kg.model.runs import DeclaredOutput, InputBinding, Materialization, PossibleWrite, Publication
from kg.sources.facts import Read, Write


def input_binding(read: Read) -> InputBinding:
    return InputBinding(read.by, read.endpoint, read.digest, read.role, read.interval, read.subset)


def write_records(write: Write) -> Iterator[Record]:
    what = write.by, write.endpoint, write.at
    done = Materialization(*what, write.digest, write.visibility, write.rows, write.bytes, write.subset)
    if write.status == "declared":
        yield DeclaredOutput(*what, write.digest, write.visibility)
    else:
        yield done if write.status == "done" else PossibleWrite(*what)
    # The publication of a write that was not done points at no record, and the gate refuses it.
    yield from (Publication(done.iri, *stage) for stage in write.published)
