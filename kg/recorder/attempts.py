"""One try of one task."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self, TypeVar

from kg.errors import KgError
from kg.model.codes import Effect, RunState
from kg.model.digests import digest_text
from kg.model.times import format_time, now
from kg.recorder.columns import Column, Feed, feeds_of
from kg.recorder.data import Data, Sighting
from kg.recorder.seal import several
from kg.recorder.watching import Watch

D = TypeVar("D", bound=Data)


def state_after(error: BaseException | None) -> RunState:
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return RunState.SUCCEEDED
    if isinstance(error, TimeoutError):
        return RunState.TIMED_OUT
    return RunState.FAILED if isinstance(error, Exception | SystemExit) else RunState.CANCELLED


@dataclass(frozen=True)
class Output:
    data: Sighting
    rows: int | None
    sources: tuple[Sighting, ...]
    stated: bool
    """The caller named its sources. Otherwise they are all that had been read."""
    feeds: tuple[Feed, ...] = ()


class AttemptRecorder:
    """A context manager. An exception that passes through is recorded as the attempt's end, and goes on."""

    def __init__(
        self, item: dict[str, Any], namespace: str, end: Callable[["AttemptRecorder", BaseException | None], None]
    ) -> None:
        self.item = item
        """What is recorded, with the keys of an attempt in YAML."""
        self.outputs: dict[tuple[str, str], Output] = {}
        self._namespace, self._end = namespace, end
        self._reads: dict[Sighting, None] = {}
        self._declared: dict[tuple[str, str], tuple[Sighting, str]] = {}
        self._effects: dict[tuple[str, str], dict[str, object]] = {}
        """What the caller says of each output's effect, with the keys of a write in YAML."""
        self._watch = Watch()
        self._open = False

    def __enter__(self) -> Self:
        if "started" in self.item:
            raise KgError("an attempt runs once. Call run.attempt() again for a retry.")
        self.item["started"], self._open = format_time(now()), True
        self._watch.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._open = False
        self._watch.stop()
        self._end(self, error)

    def read(self, data: D) -> D:
        """Note an input as it is now, and give it back."""
        self._reads[self._named(data).digested()] = None
        return data

    def declare(self, data: D, *, effect: str | None = None, renamed_from: Data | None = None) -> D:
        """Note an output before it is written, and give it back. If the attempt fails, it may have been written."""
        named = self._named(data)
        self._note_effect(named, effect, renamed_from)
        self._watch.note(named)
        self._declared.setdefault(named.key, (named, format_time(now())))
        return data

    def materialized(
        self,
        data: Data,
        *,
        rows: int | None = None,
        sources: Sequence[Data] | None = None,
        columns: Mapping[str | None, Column | str | Sequence[Column | str]] | None = None,
        effect: str | None = None,
        renamed_from: Data | None = None,
    ) -> None:
        """Note that an output was written. A file is digested when the attempt ends, and so when it is closed."""
        named, used = self._named(data), tuple(self._reads)
        if rows is not None and not str(rows).isdecimal():
            raise KgError(f"rows is {rows!r}. Give the number of rows that were written.")
        self._note_effect(named, effect, renamed_from)
        if self._said(named.key) == Effect.DROP and (rows is not None or sources or columns):
            raise KgError(f"the drop of {named.name} leaves no data. Give it no rows and no sources.")
        if not self._takes_in_data(named.key) and sources is None:
            used = ()
        if sources is not None:
            wanted = {self._named(source).key for source in several(sources)}
            for _, name in sorted(wanted - {read.key for read in used}):
                raise KgError(f"{name} is named as a source, and was not read. Pass it to read() first.")
            used = tuple(read for read in used if read.key in wanted)
        feeds = tuple(feeds_of(columns or {}, used, self._named))
        self.outputs[named.key] = Output(named, rows, used, sources is not None, feeds)

    def _note_effect(self, output: Sighting, effect: str | None, renamed_from: Data | None) -> None:
        if effect is not None and effect not in list(Effect):
            raise KgError(f"effect is {effect!r}. Give one of: {', '.join(Effect)}.")
        if (effect == Effect.RENAME) != (renamed_from is not None):
            raise KgError('effect="rename" and renamed_from, the former name, go together. Give both or neither.')
        former = None if renamed_from is None else self._named(renamed_from)
        if former and former.key == output.key:
            raise KgError(f"{output.name} cannot be renamed from itself. Give the name that it had before.")
        if effect is not None:
            self._effects[output.key] = {"effect": effect, "renamed_from": former and former.dataset}

    def _said(self, key: tuple[str, str]) -> object:
        return self._effects.get(key, {}).get("effect")

    def _takes_in_data(self, key: tuple[str, str]) -> bool:
        return self._said(key) not in (Effect.DROP, Effect.RENAME)

    def _effect(self, output: Sighting) -> dict[str, object]:
        """The caller's word, else what the recorder saw."""
        return self._effects.get(output.key) or self._watch.effect(output)

    def _as_left(self, output: Sighting) -> Sighting:
        dropped = self._said(output.key) == Effect.DROP
        return replace(output, snapshot=None, digest=None) if dropped else output.digested()

    def _named(self, data: Data) -> Sighting:
        if not self._open:
            raise KgError("the attempt is not under way. Use it in a with statement.")
        return Sighting.named(data, self._namespace)

    @property
    def touched(self) -> set[tuple[str, str]]:
        return {*self.outputs, *self._declared}

    def conclude(self, error: BaseException | None, run_id: str) -> KgError | None:
        """Complete the item. An output that is not there fails the attempt, and that error is given back."""
        missing = None
        if state_after(error) is RunState.SUCCEEDED:
            try:
                self.outputs = {key: replace(out, data=self._as_left(out.data)) for key, out in self.outputs.items()}
            except KgError as found:
                error = missing = found
        state = state_after(error)
        # What changed while it was being read was not read at any one snapshot.
        unsteady = {read for read in self._reads if read.key not in self.touched and read.has_changed()}
        self.item |= {
            "state": state,
            "ended": format_time(now()),
            "reads": [read.dataset if read in unsteady else read.binding for read in self._reads],
            "declares": [named.dataset | {"date": at} for named, at in self._declared.values()],
        }
        if state is RunState.SUCCEEDED:
            self.item["writes"] = [
                out.data.binding | {"rows": out.rows} | self._effect(out.data) for out in self.outputs.values()
            ]
            self.item["edges"] = list(self._edges(unsteady))
        else:
            left = f"left by {run_id}/{self.item['task']}/{self.item['sequence']}"
            touched = {key: named for key, (named, _) in self._declared.items()}
            touched |= {key: output.data for key, output in self.outputs.items()}
            self.item["writes"] = [
                named.dataset | {"snapshot": left} | self._effect(named) for named in touched.values()
            ]
            self.item["error_digest"] = digest_text("".join(traceback.format_exception_only(error)))
            self.outputs = {}
        return missing

    def _edges(self, unsteady: set[Sighting]) -> Iterator[dict[str, object]]:
        """With several inputs and several outputs, and no word on which fed which, an edge is only inferred."""
        filled = sum(map(self._takes_in_data, self.outputs))
        for output in self.outputs.values():
            sure = output.stated or filled == 1 or len({read.key for read in self._reads}) == 1
            for read in output.sources:
                source, target = read.dataset if read in unsteady else read.place, output.data.place
                feeds = [feed for feed in output.feeds if feed.source == read.key]
                basis = {"method": "observed"} if sure or feeds else {"evidence": "co-occurrence"}
                yield {"source": source, "target": target, **basis}
                yield from (feed.edge(source, target) for feed in feeds)
