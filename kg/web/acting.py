"""Carries out what a steward sends in a form, and says what came of it."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from kg.errors import InputError, KgError, StoreError
from kg.model.findings import Finding
from kg.presentation.wording import counted
from kg.sources.authored.sheets.reading import read_delimited, read_workbook
from kg.sources.files import READ_ERRORS, Named, Source
from kg.sources.reading import Known, Options, Reading, refusal
from kg.web.forms import Form, Upload
from kg.workspace import Workspace
from kg.write.intake import Ingestion, Intake

_SNIFFED_BYTES = 65_536


@dataclass(frozen=True)
class Outcome:
    form: Form
    """As it was sent. A form that was refused is shown again with what was typed."""
    is_refused: bool
    headline: str
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()


def act(workspace: Workspace, agent: str, form: Form) -> Outcome:
    try:
        action = _ACTIONS.get(form.text("action") or "")
        if action is None:
            raise KgError(f"a form's action is one of {', '.join(_ACTIONS)}")
        return action(workspace, agent, form)
    except StoreError:
        raise
    except KgError as error:
        return Outcome(form, True, "Nothing was recorded", [str(error)])


def _needed(form: Form, name: str, what: str) -> str:
    if (text := form.text(name)) is None:
        raise KgError(f"give {what}")
    return text


def _ticked(form: Form) -> list[str]:
    if not (ids := form.fields.get("id")):
        raise KgError("tick at least one")
    return ids


def _decide(workspace: Workspace, agent: str, form: Form) -> Outcome:
    if form.text("action") == "confirm":
        verb, reason = workspace.confirm, form.text("reason")
    else:
        verb, reason = workspace.retract, _needed(form, "reason", "the reason for a retraction, which cannot be undone")
    done = verb(_ticked(form), agent=agent, evidence=form.text("evidence"), reason=reason, all=bool(form.text("all")))
    if done.findings:
        return Outcome(form, True, "Refused", findings=done.findings)
    headline = f"{counted(done.edges, 'assertion')} {done.status}" if done.edges else f"It is {done.status}"
    return Outcome(form, False, headline if done.changed else f"It was {done.status} already", list(done.aftermath()))


def _justify(workspace: Workspace, agent: str, form: Form) -> Outcome:
    ids, ticket = _ticked(form), _needed(form, "evidence", "the ticket or approval behind the write")
    done = workspace.justify(ids, agent=agent, evidence=ticket, reason=_needed(form, "reason", "the reason"))
    return _ingested(form, done, f"{counted(len(ids), 'write')} explained")


def _vouch(workspace: Workspace, agent: str, form: Form) -> Outcome:
    account, table, namespace = (
        next(iter(form.fields.get(name, ())), "") for name in ("account", "table", "namespace")
    )
    reason, ticket = _needed(form, "reason", "the reason"), form.text("evidence")
    done = workspace.vouch(account, table, namespace=namespace or None, agent=agent, reason=reason, evidence=ticket)
    return _ingested(form, done, f"{account} is now expected to write to {table}")


def _upload(workspace: Workspace, _: str, form: Form) -> Outcome:
    """A sheet's rows name their own agents. The journal notes who sent it."""
    if not (sheets := form.files.get("sheet")):
        raise KgError("choose a sheet: a CSV file or an xlsx workbook")
    is_check = form.text("action") == "check"

    def read(known: Known) -> Reading:
        for sheet in sheets:
            yield from _rows(sheet, Options(form.text("namespace"), known))

    done = workspace._entrance().ingest(read, Intake(dry_run=is_check))
    rows = counted(done.accepted, "entry", "entries")
    return _ingested(form, done, f"{rows} would be recorded. Nothing was written" if is_check else f"{rows} recorded")


def _rows(sheet: Upload, options: Options) -> Reading:
    """It is read as a sheet whatever it holds, and its name is never opened."""
    named = Named(Path(PureWindowsPath(sheet.name).name or "sheet"))
    source = Source(named, sheet.content[:_SNIFFED_BYTES], io.BytesIO(sheet.content))
    try:
        yield from (read_workbook if source.head is None else read_delimited)(source, options)
    except InputError as error:
        yield refusal(error.reason, named.name, error.line)
    except READ_ERRORS as error:
        yield refusal(f"it cannot be read: {error}", named.name)


def _ingested(form: Form, done: Ingestion, headline: str) -> Outcome:
    notes = [f"`kg retract {done.ingest} --agent NAME` takes it back."] if done.ingest else []
    if done.rejected:
        return Outcome(form, True, f"Partly refused. {headline}" if done.accepted else "Refused", notes, done.findings)
    return Outcome(form, False, headline if done.accepted else "It was recorded already", notes, done.findings)


_ACTIONS: dict[str, Callable[[Workspace, str, Form], Outcome]] = {
    "confirm": _decide,
    "retract": _decide,
    "justify": _justify,
    "vouch": _vouch,
    "check": _upload,
    "upload": _upload,
}
