"""The records of reads and writes. Every source's write becomes a record here."""

from collections.abc import Iterator

from kg.model.codes import Effect
from kg.model.record import Record
from kg.model.runs import DeclaredOutput, InputBinding, Materialization, PossibleWrite, Publication
from kg.sources.build.writes import write_record
from kg.sources.facts import Read, Write
from kg.sql.warehouse import Change


def input_binding(read: Read) -> InputBinding:
    return InputBinding(read.by, read.endpoint, read.digest, read.role, read.interval, read.subset)


def write_records(write: Write) -> Iterator[Record]:
    """The records of a write that a source states by itself, with its effect."""
    change = write.change or Change(write.endpoint.dataset, Effect.UNKNOWN)
    if write.status != "done" or change.effect is not Effect.DROP:
        yield from output_records(write)
    if write.status == "done" or write.change:
        yield write_record(write.by, change, write.ended or write.at, write.not_before, write.endpoint.snapshot)


def output_records(write: Write) -> Iterator[Record]:
    what = write.by, write.endpoint, write.at
    done = Materialization(*what, write.digest, write.visibility, write.rows, write.bytes, write.subset)
    if write.status == "declared":
        yield DeclaredOutput(*what, write.digest, write.visibility)
    else:
        yield done if write.status == "done" else PossibleWrite(*what)
    # The publication of a write that was not done points at no record, and the gate refuses it.
    yield from (Publication(done.iri, *stage) for stage in write.published)
