"""A run's pin, from what the caller declares and what the recorder sees."""

import os
from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from typing import Any, Literal, TypedDict
from uuid import UUID

from kg.errors import InputError, KgError
from kg.model.digests import digest_json
from kg.model.manifests import RECORDER
from kg.model.references import Unknown
from kg.recorder.data import Data, Sighting
from kg.recorder.surroundings import code_digests, machine, packages

_DECLARED = ("parameters", "configuration", "secrets", "watermark", "region", "nondeterminism")
_NO_FILE = Unknown("the calling code is in no file, as in a notebook, and no code was named")
_PLAIN = (str, int, float, Decimal, date, time, timedelta, PurePath, UUID, Enum)


class RunOptions(TypedDict, total=False):
    """What is left out of the pin is declared to be none. Pass `Unknown(reason)` where that is not known."""

    run_id: str
    version: str
    """Of the pipeline's recorded definition."""
    revision: str
    """Such as a commit. Default: the digest of the code."""
    components: Sequence[str]
    """Default: the pipeline as a whole."""
    code: Sequence[str | os.PathLike[str]]
    """More files or folders of code: SQL, templates, modules that are imported later."""
    inputs: Sequence[Data] | Unknown
    parameters: Mapping[str, object] | Unknown
    configuration: Mapping[str, object] | Unknown
    secrets: Sequence[str] | Unknown
    """References, never values."""
    interval: tuple[date | str, date | str] | Unknown
    watermark: str | Unknown
    region: str | Unknown
    nondeterminism: Sequence[str] | Unknown
    kind: Literal["backfill", "replay", "rerun"]
    predecessor: str


class Seal:
    def __init__(self, pipeline: str, namespace: str, caller: Path | None, options: RunOptions) -> None:
        if strangers := sorted(set(options) - RunOptions.__optional_keys__):
            raise KgError(f"a run has no option {strangers[0]!r}. It has: {', '.join(RunOptions.__annotations__)}.")
        self._options = options
        self.components = several(options.get("components")) or [pipeline]
        named = tuple(Path(path).resolve() for path in several(options.get("code")))
        for path in (path for path in named if not path.exists()):
            raise InputError("no such file or folder of code", str(path))
        self._code_digests = partial(code_digests, caller, named)
        try:
            self._files = self._code_digests()
        except OSError as error:
            raise InputError(f"the code cannot be digested: {error.strerror or error}", error.filename) from error
        self._locator = next((path.as_posix() for path in (caller, *named) if path), None)
        self.logic_digest = self._locator and digest_json(self._files)
        inputs = options.get("inputs")
        listed = [] if isinstance(inputs, Unknown) else several(inputs)
        self.inputs = [Sighting.named(data, namespace).digested() for data in listed]

    def pin(self) -> dict[str, object]:
        options: Mapping[str, Any] = self._options
        logic = [{"component": name, "digest": self.logic_digest, "locator": self._locator} for name in self.components]
        interval, inputs = options.get("interval"), options.get("inputs")
        if isinstance(interval, tuple | list) and len(interval) == 2:
            interval = {"start": interval[0], "end": interval[1]}
        items = {
            **{name: options.get(name) for name in _DECLARED},
            "definition": options.get("version"),
            "revision": options.get("revision") or self.logic_digest or _NO_FILE,
            "components": self.components,
            "logic": logic if self.logic_digest else _NO_FILE,
            "dependencies": packages() | self._files,
            "inputs": inputs if isinstance(inputs, Unknown) else [_filled(found.binding) for found in self.inputs],
            "interval": interval,
            **machine(),
            "capturer": RECORDER,
            # The recorder sees only what it is told, so its silence rules nothing out.
            "world": "open",
        }
        return {name: "none" if value is None else _plain(value, name) for name, value in items.items()}

    def drift(self, written: Set[tuple[str, str]]) -> dict[str, object]:
        """The parts of the pin that no longer hold, as they are now. The run's own writes do not count."""
        code = {name: digest for name, digest in self._code_digests().items() if self._files.get(name) != digest}
        changed = [
            found.digested().binding for found in self.inputs if found.key not in written and found.has_changed()
        ]
        return {item: now for item, now in (("dependencies", code), ("inputs", changed)) if now}


def several(given: Any) -> list[Any]:
    """One name or path is not a list of its letters."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)


def _filled(values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


def _plain(value: object, name: str) -> object:
    if isinstance(value, Unknown):
        return {"unknown": value.reason}
    if isinstance(value, Mapping):
        return {str(key): _plain(item, f"{name}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        items = [_plain(item, name) for item in value]
        return sorted(items, key=str) if isinstance(value, Set) else items
    if isinstance(value, datetime) and value.tzinfo is None and name.startswith("interval"):
        raise KgError(f"{name} has no time zone, and so is no one moment. Give it one.")
    if value is None or isinstance(value, _PLAIN):
        return str(value)
    # Its text may be an address or an abridgement, and would pin nothing.
    raise KgError(f"{name} is a {type(value).__name__}, which cannot be pinned. Pass text, numbers, lists or dicts.")
