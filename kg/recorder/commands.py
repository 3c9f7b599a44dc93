"""`kg run`: seals a pin, runs a command, and records what it read and wrote."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from kg.errors import InputError, KgError
from kg.model.codes import Effect, RunState
from kg.model.digests import digest_json, digest_text
from kg.model.documents import Document
from kg.model.findings import Finding, Severity
from kg.model.manifests import COMMAND, UNWATCHED_COMMAND, PinItem
from kg.model.results import Result
from kg.model.times import format_time, now, parse_time
from kg.recorder import strays
from kg.recorder.arguments import command_settings, variable_settings
from kg.recorder.code import Code
from kg.recorder.data import Sighting, Table, stamp_of
from kg.recorder.dbt import RUN_VARIABLE, DbtArtifacts, DbtInvocation
from kg.recorder.process import Child, state_of
from kg.recorder.rows import count_rows
from kg.recorder.surroundings import machine, relative_name
from kg.recorder.tracing import Trace, tracer
from kg.recorder.watching import Watch
from kg.redaction.locations import clean_name
from kg.redaction.text import clean_message
from kg.sources import files, registry
from kg.sources.allowlist import Json
from kg.sources.commands.documents import Bound, Ending, Made, Sealed, document_of
from kg.sources.reading import Known, Options, Reading
from kg.sources.tablelogs import folders

Land = Callable[[Callable[[Known], Reading]], Sequence[Finding]]
"""Stores the documents that a reader gives, and says what was refused."""

_TRANSPORT_VARIABLES = ("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")
_MAX_STRAYS = 50


@dataclass(frozen=True)
class CommandOptions:
    pipeline: str
    inputs: Sequence[Path | Table]
    outputs: Sequence[Path]
    code: Sequence[Path]
    interval: Sequence[date | str]
    nondeterminism: Sequence[str]
    namespace: str | None
    run_id: str
    watch: bool


@dataclass(frozen=True)
class CommandRun(Result):
    run: str
    status: RunState
    exit_code: int
    """As a shell gives it: 128 and the number of the signal, if one ended the command."""
    signal: int | None
    watched: bool
    """Whether the files that the command opened were seen."""
    outputs: tuple[Made, ...]
    unrecorded: tuple[str, ...]
    """Why the run's end, or some of the reports from inside it, could not be stored."""


def run_command(command: Sequence[str], options: CommandOptions, store: Path, land: Land) -> CommandRun:
    """Raises KgError only before the command starts."""
    if not command or not shutil.which(command[0]):
        raise KgError(f"there is no program {clean_message(command[0])!r}" if command else "give a command to run")
    if not options.pipeline.strip():
        raise KgError("give the pipeline a name")
    child = Child()
    with TemporaryDirectory(prefix="kg-run-") as scratch:
        run = _Run(command, options, Path(scratch).resolve(), store.resolve())
        with child.passing_signals():
            if refused := _violations(land(run.start)):
                raise KgError("\n  ".join(["the run could not be sealed:", *refused]))
            began = format_time(now())
            code = child.run([*run.tracer, *command], run.environment(), run.artifacts.collect)
            try:
                unrecorded = _violations(land(lambda known: run.end(known, began, code)))
            except (KgError, OSError) as error:
                unrecorded = (str(error),)
    signal = -code if code < 0 else None
    outcome = state_of(code), _as_in_a_shell(code), signal
    return CommandRun(options.run_id, *outcome, bool(run.tracer), tuple(run.made), unrecorded)


def _as_in_a_shell(code: int) -> int:
    return 128 - code if code < 0 else code


def _violations(findings: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{f.rule}: {f.message}" for f in findings if f.severity is Severity.VIOLATION))


def _bound(seen: Sighting, *, steady: bool = True) -> Bound:
    snapshot, digest = (seen.snapshot, seen.digest) if steady else (None, None)
    return {"namespace": seen.namespace, "dataset": seen.name, "snapshot": snapshot, "digest": digest}


def _pinned(named: Sighting) -> Sighting:
    """The folder of a Delta or Iceberg table goes by the table's version, as it does in its log and in events."""
    seen = named.digested()
    versions = folders.versions_in(seen.path) if seen.path else []
    return replace(seen, snapshot=versions[-1]["version"]) if versions else seen


def _stamp(path: Path | None) -> object:
    with suppress(OSError):
        return path and stamp_of(path)
    return None


class _Run:
    def __init__(self, command: Sequence[str], options: CommandOptions, scratch: Path, store: Path) -> None:
        self._command, self._options, self._scratch, self._store = command, options, scratch, store
        self._namespace = clean_name(options.namespace or "kg")
        self._inputs = [_pinned(Sighting.named(data, self._namespace)) for data in dict.fromkeys(options.inputs)]
        self._outputs = {path: _stamp(path) for path in (path.resolve() for path in options.outputs)}
        self._logs = {path: folders.log_files(path) for path in self._outputs}
        self._versions = {path: {v["version"] for v in folders.versions_in(path)} for path in self._outputs}
        self._pinned = {seen.path for seen in self._inputs if seen.path}
        self._code = Code(command, [path.resolve() for path in options.code], {*self._pinned, *self._outputs, store})
        self._files = [Sighting.named(path, "").digested() for path in sorted(self._code.files)]
        self._packages = self._code.packages()
        self._mentioned = {path: _stamp(path) for path in self._code.mentioned if path.is_file()}
        self._watch = Watch()
        for path in self._outputs:
            self._watch.note(Sighting.named(path, ""))
        self.tracer = tracer(scratch / "trace") if options.watch else []
        self.artifacts = DbtArtifacts(options.run_id, self._code.projects, command, scratch)
        self.made: list[Made] = []
        self._doubts: list[list[str]] = []
        self._sealed = self._seal()
        self._piped = list(strays.standard_input())

    def _seal(self) -> Sealed:
        options, working = self._options, Path.cwd()
        code = {relative_name(seen.path, working): _code_digest(seen) for seen in self._files if seen.path}
        words = [*re.findall(r"\w+", " ".join(self._command)), *self._code.words()]
        variables: list[Json] = list(variable_settings(os.environ, words, options.pipeline))
        given = [path for path in (*options.inputs, *options.outputs) if isinstance(path, Path)]
        engine = ", ".join(sorted(self._code.pythons)) or Path(self._command[0]).name
        return {
            "run": options.run_id,
            "pipeline": clean_name(options.pipeline),
            "namespace": self._namespace,
            "directory": _name(working),
            "links": {a: b for path in given if (a := os.path.normpath(working / path)) != (b := _name(path))},
            "inputs": list(map(_bound, self._inputs)),
            "logic": digest_json(code),
            "interval": _interval(options.interval),
            "texts": {
                **{item: [text] for item, text in (machine() | {"engine": engine}).items()},
                PinItem.NONDETERMINISM: list(map(clean_message, options.nondeterminism)),
                PinItem.CAPTURER: [COMMAND if self.tracer else UNWATCHED_COMMAND],
            },
            "settings": {
                PinItem.DEPENDENCIES: [{"name": name, "value": v} for name, v in (self._packages | code).items()],
                PinItem.PARAMETERS: list(command_settings(self._command, set(map(str, given)), options.pipeline)),
                PinItem.CONFIGURATION: variables,
                PinItem.SECRETS: [variable for variable in variables if variable.get("secret")],
            },
            "sealed": format_time(now()),
        }

    def start(self, known: Known) -> Reading:
        if (run_id := self._options.run_id) in known.run_ids(run_id):
            raise KgError(f"the run {run_id!r} is already recorded. Give each execution an id of its own.")
        yield document_of(self._sealed)

    def environment(self) -> dict[str, str]:
        """OpenLineage clients that were given no place to send their events send them to us."""
        run_id, events = self._options.run_id, str(self._scratch / "events.jsonl")
        added = {"OPENLINEAGE_PARENT_ID": f"kg/{self._sealed['pipeline'].replace('/', '-')}/{run_id}"}
        configured = any(Path(folder, "openlineage.yml").exists() for folder in (".", Path.home() / ".openlineage"))
        if not (configured or any(name.startswith(_TRANSPORT_VARIABLES) for name in os.environ)):
            # The Python client and the Java client name the file differently.
            transport = {"TYPE": "file", "APPEND": "true", "LOG_FILE_PATH": events, "LOCATION": events}
            added |= {f"OPENLINEAGE__TRANSPORT__{key}": value for key, value in transport.items()}
        return {**added, **os.environ, "KG_RUN_ID": run_id, RUN_VARIABLE: run_id}

    def end(self, known: Known, began: str, code: int) -> Reading:
        ended, working, dbt = format_time(now()), Path.cwd(), self.artifacts.invocations()
        trace = self._trace()
        self._check_code()
        self._check_dbt(dbt, trace)
        reads = list(self._reads(trace, dbt))
        self.made = list(self._made(trace, dbt))
        reports = [*(file for one in dbt for file in one.files.values()), *self._scratch.glob("events.jsonl")]
        event_runs = set()
        for item in registry.read(files.find(reports), Options(self._options.namespace, known)):
            if isinstance(item, Document) and "run" in item.body:
                event_runs.add(item.body["run"]["runId"])
            elif isinstance(item, Finding) and item.severity is Severity.VIOLATION:
                self._doubt(PinItem.INPUTS, f"a report from inside the command could not be read: {item.message}")
            yield item
        by_dbt = strays.dbt_processes(trace) if trace and dbt else set()
        ending: Ending = {
            "began": began,
            "ended": ended,
            "state": state_of(code),
            "exit_code": _as_in_a_shell(code),
            "reads": reads,
            "outputs": self.made,
            "doubts": self._doubts,
            "connections": sorted(name for name, who in (trace.connections.items() if trace else ()) if who - by_dbt),
            "invocations": {one.id: _name(one.directory(working)) for one in dbt},
            "event_runs": sorted(event_runs),
        }
        yield document_of(self._sealed | {"ending": ending})

    def _doubt(self, item: PinItem, reason: str) -> None:
        self._doubts.append([item, reason])

    def _trace(self) -> Trace | None:
        if not self.tracer:
            return None
        with suppress(OSError), (self._scratch / "trace").open(encoding="latin-1") as lines:
            if (trace := Trace(lines, Path.cwd())).found:
                return trace
        self._doubt(PinItem.INPUTS, "the watch on the files that the command opened failed")
        return None

    def _check_code(self) -> None:
        """A file that was changed and then changed back may have been read in between, so its times decide."""
        for seen in (seen for seen in self._files if _stamp(seen.path) != seen.stamp):
            self._doubt(PinItem.LOGIC, f"{seen.name} changed during the run")
        for name in sorted({name for name, _ in self._code.packages().items() ^ self._packages.items()}):
            self._doubt(PinItem.DEPENDENCIES, f"the package {name} changed during the run")

    def _check_dbt(self, dbt: Sequence[DbtInvocation], trace: Trace | None) -> None:
        for reason in (reason for invocation in dbt for reason in invocation.unseen_reads()):
            self._doubt(PinItem.INPUTS, reason)
        started = len(strays.dbt_processes(trace)) if trace else 0
        named = any(program.stem in ("dbt", "dbt-ol") for program in self._code.programs)
        if len(dbt) < max(started, named) or not all(invocation.manifest for invocation in dbt):
            self._doubt(PinItem.INPUTS, "what dbt read is not known: its artifacts were not found")

    def _reads(self, trace: Trace | None, dbt: Sequence[DbtInvocation]) -> Iterator[Bound]:
        if trace:
            generated = (folder for project in self._code.projects for folder in project.generated)
            own = {self._scratch, self._store, *self.artifacts.targets, *generated}
            opened = strays.traced_reads(trace, self._code, own, dbt)
        else:
            opened = {path for path, stamp in self._mentioned.items() if _stamp(path) == stamp} - {*self._outputs}
            opened -= set(map(Path.resolve, self._code.programs))
        opened |= set(filter(None, self._piped))
        if None in self._piped:
            self._doubt(PinItem.INPUTS, "the command was given data on standard input, which its pin leaves out")
        used = {place for path in (*opened, *(trace.found if trace else ())) for place in (path, *path.parents)}
        for seen in self._inputs:
            # An input that is also an output is meant to change.
            written = seen.path and not self._outputs.keys().isdisjoint({seen.path, *seen.path.parents})
            steady = written or _stamp(seen.path) == (seen.stamp if seen.path else None)
            if not steady:
                self._doubt(PinItem.INPUTS, f"{seen.name} changed during the run")
            if not (trace and seen.path) or seen.path in used:
                yield _bound(seen, steady=bool(steady))
        unpinned = sorted(p for p in opened - self._code.files if self._pinned.isdisjoint({p, *p.parents}))
        yield from (_bound(Sighting.named(path, "")) for path in unpinned[:_MAX_STRAYS])
        if len(unpinned) > _MAX_STRAYS:
            self._doubt(PinItem.INPUTS, f"the run read {len(unpinned) - _MAX_STRAYS} more files that are not pinned")

    def _made(self, trace: Trace | None, dbt: Sequence[DbtInvocation]) -> Iterator[Made]:
        for path, before in self._outputs.items():
            named = Sighting.named(path, "")
            if _stamp(path) in (None, before):
                self._doubt(PinItem.INPUTS, f"the command did not write its output {named.name}")
                continue
            if trace and all(map(trace.has_made, _data_files(path))):
                self._watch.cleared.add(str(path))
            effect = self._watch.effect(named)
            replaced = "certain" not in effect if effect.get("effect") is Effect.REPLACE else None
            # Without a trace, a file whose size or start changed looks as one that was written anew does.
            is_anew = replaced or (not trace and (replaced is False or self._watch.is_as_long(named)))
            if not (is_anew or path in self._pinned):
                reason = f"the run may have kept earlier contents of {named.name}, which its pin leaves out"
                self._doubt(PinItem.INPUTS, reason)
            node = next(filter(None, (invocation.node_writing(path, Path.cwd()) for invocation in dbt)), None)
            logged, versions = folders.versions_in(path), []
            rows = None if logged else count_rows(path)
            if logged:
                # Another program may have committed meanwhile. Without a trace, only a lone version is the command's.
                new = [version for version in logged if version["version"] not in self._versions[path]]
                own = all(map(trace.has_made, folders.log_files(path) - self._logs[path])) if trace else len(new) == 1
                versions = [version["version"] for version in new if own]
                rows = logged[-1]["rows"] if len(new) == 1 else None
                if not own:
                    self._doubt(PinItem.INPUTS, f"not every new version of {named.name} is known to be the run's")
            yield {**_bound(_pinned(named)), "rows": rows, "replaced": replaced, "node": node, "versions": versions}


def _data_files(path: Path) -> list[Path]:
    return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]


def _name(path: Path) -> str:
    return Sighting.named(path, "").name


def _code_digest(seen: Sighting) -> str:
    """A plain digest of dbt's profiles would let a weak password in them be guessed."""
    if seen.path and seen.path.name == "profiles.yml":
        return digest_text(clean_message(seen.path.read_text("utf-8", "replace")))
    return str(seen.digest)


def _interval(ends: Sequence[date | str]) -> list[str]:
    try:
        times = [parse_time(str(end)) for end in ends]
    except ValueError:
        raise InputError("an end is not an ISO 8601 date or time", "the interval") from None
    if len(times) not in (0, 2) or times != sorted(times):
        raise InputError("give its start, and then its end", "the interval")
    return list(map(format_time, times))
