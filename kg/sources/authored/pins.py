"""A pin as it was written, and the supplements to one."""

from collections.abc import Iterator

from kg.model.codes import Absence, World
from kg.model.definitions import definition_iri
from kg.model.digests import Id
from kg.model.manifests import PinItem, PinValue
from kg.model.references import Interval, Logic, Setting, Unknown
from kg.model.runs import run_iri
from kg.sources.authored.entries import Entry, Gathered
from kg.sources.authored.references import endpoint, evidence, interval, reporter
from kg.sources.facts import Attestation, PinFacts, Read


def binding(entry: Entry, owner: Id) -> Read:
    window = interval(entry.part("interval"))
    return Read(owner, endpoint(entry), entry["digest"], entry["role"], window, entry["subset"])


def read_pin(entry: Entry, owner: Id) -> PinFacts:
    items = {item: list(_values(item, entry.part(item), owner)) for item in PinItem}
    settings = items[PinItem.PARAMETERS] + items[PinItem.CONFIGURATION]
    hidden = [value for value in settings if isinstance(value, Setting) and value.secret]
    if hidden and items[PinItem.SECRETS]:
        items[PinItem.SECRETS] = [value for value in items[PinItem.SECRETS] if value is not Absence.NONE] + hidden
    others = Unknown(entry["others_unknown"]) if entry["others_unknown"] else None
    return PinFacts([(item, value) for item, values in items.items() for value in values], others)


def _values(item: PinItem, given: Entry, owner: Id) -> Iterator[PinValue | Read]:
    if given["none"]:
        yield Absence.NONE
    elif "unknown" in given:
        yield Unknown(given["unknown"])
    for value in given["values"] or ():
        if isinstance(value, dict):
            yield _structured(item, Entry(value, given.document), owner)
        elif item is PinItem.SECRETS:
            yield Setting(value, secret=True)
        else:
            yield World(value) if item is PinItem.WORLD else value


def _structured(item: PinItem, entry: Entry, owner: Id) -> PinValue | Read:
    match item:
        case PinItem.DEFINITION:
            return definition_iri(entry["namespace"], entry["pipeline"], entry["version"])
        case PinItem.LOGIC:
            return Logic(entry["component"], entry["digest"], entry["locator"])
        case PinItem.INPUTS:
            return binding(entry, owner)
        case PinItem.INTERVAL:
            return Interval(entry.start_of("start"), entry.end_of("end"))
    return Setting(entry["name"], entry["value"], entry["secret"])


def add_supplement(out: Gathered, entry: Entry) -> None:
    pin = read_pin(entry.part("pin"), run_iri(entry["run"]))
    out.add(entry, Attestation(entry["run"], pin, reporter(entry), entry.end_of("date"), evidence(entry)))
