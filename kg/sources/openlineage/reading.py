"""Reads a stream of events. The good ones pass, and each bad one is refused with its line."""

from typing import Any

from kg.errors import InputError
from kg.sources.files import Source
from kg.sources.jsonstream import Broken, Found, Noise, Scanner
from kg.sources.openlineage.envelope import to_document
from kg.sources.reading import PROSE_AND_CODE, Options, Reading, not_an_input, refusal

_MARKS = ('"eventTime"', '"eventType"', '"runId"')
# An event quoted in a manual or a program is an example, and no evidence.
_QUOTING = PROSE_AND_CODE | {".adoc", ".ipynb", ".js", ".ts", ".java", ".scala", ".sh"}
_MAX_HELD = 1000


def recognises(source: Source) -> bool:
    return bool(source.head and source.head.strip()) and not (source.named.in_folder and source.suffix in _QUOTING)


def _is_event(item: Found | Broken) -> bool:
    if isinstance(item, Broken):
        return any(mark in item.start for mark in _MARKS)
    value: Any = item.value
    if not isinstance(value, dict):
        return False
    parts = sum(key in value for key in ("run", "job", "dataset"))
    return parts > 1 or (parts == 1 and any(key in value for key in ("eventTime", "eventType", "producer")))


def read(source: Source, options: Options) -> Reading:
    """Lines that are no event are faults in JSON Lines and chatter in a log. Only the whole file tells which."""
    events, is_log = 0, False
    strays: list[Broken | Noise] = []
    for item in Scanner(source.text()):
        if not isinstance(item, Noise) and _is_event(item):
            events += 1
            is_log |= item.prefixed
            yield from _event(item, source.name, options)
        elif len(strays) < _MAX_HELD:
            if isinstance(item, Found):
                reason = "it is JSON, but no OpenLineage event: one has an eventTime, and a run, job or dataset"
                item = Noise(item.line) if item.prefixed else Broken(item.line, reason, "")
            strays.append(item)

    if not events and strays and isinstance(first := strays[0], Broken) and not first.prefixed:
        yield not_an_input(source, first.reason, first.line)
    elif not events:
        yield not_an_input(source, "it holds no OpenLineage event, and is of no other known kind")
    elif not is_log:
        for stray in strays:
            yield refusal(stray.reason if isinstance(stray, Broken) else "it is not JSON", source.name, stray.line)


def _event(item: Found | Broken, source: str, options: Options) -> Reading:
    if isinstance(item, Broken):
        yield refusal(item.reason, source, item.line)
        return
    try:
        document, warnings = to_document(item.value, source, item.line, options.namespace)
    except InputError as error:
        yield refusal(error.reason, source, item.line)
    else:
        yield from warnings
        yield document
