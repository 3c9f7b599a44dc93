"""The templates, and what they may call. Every value is escaped, and its control characters are spelled out."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from kg.model.text import some
from kg.presentation import gaps, unfolding, wording
from kg.presentation.writes import most_telling
from kg.questions.answers import Ref
from kg.web import phrases
from kg.web.callers import Caller

STATIC = Path(__file__).parent / "static"

_TONES = {
    **dict.fromkeys(("yes", "succeeded", "reproducible", "equal", "pass", "matched", "evidenced", "observed"), "good"),
    **dict.fromkeys(("parsed", "pinned", "published", "materialized", "confirmed", "conforms"), "good"),
    **dict.fromkeys(("failed", "fail", "violation", "timed-out", "refused", "overdue", "cancelled"), "bad"),
    **dict.fromkeys(("retracted", "tombstoned", "superseded", "different", "conflict", "error"), "bad"),
    **dict.fromkeys(("unknown", "warning", "explainable", "possible", "declared", "inferred", "attested"), "open"),
    **dict.fromkeys(("boundary", "unresolved", "may-have-written", "not evidenced", "incomplete"), "open"),
    "manual": "manual",
    "no": "firm",
}


class Links:
    """A page's links keep its as-of time."""

    def __init__(self, path: str, given: Mapping[str, str], caller: Caller | None = None) -> None:
        self.path, self.given, self.caller = path, given, caller or Caller()

    def to(self, path: str, /, **parameters: object) -> str:
        kept = {"as_of": self.given.get("as_of"), **parameters}
        pairs = [(k, "true" if v is True else v) for k, v in kept.items() if v is not None and v is not False]
        return f"{path}?{urlencode(pairs)}" if pairs else path

    def here(self, /, **changes: object) -> str:
        return self.to(self.path, **{**self.given, **changes})

    @property
    def opened(self) -> list[str]:
        """The keys of the boxes that were opened in the picture, once for each time."""
        return self.given.get("open", "").split()

    def opening(self, key: str) -> str:
        return self.here(open=" ".join([*self.opened, key]))

    def closing(self, key: str) -> str:
        return self.here(open=" ".join(other for other in self.opened if other != key) or None)

    def lineage(self, ref: Ref, **more: object) -> str:
        place = {key: getattr(ref, key, None) for key in ("name", "namespace", "column", "snapshot")}
        return self.to("/lineage", **(place | more))


def _exact(text: str | None) -> Markup:
    """For a form's field, which must give back the very text."""
    return Markup(str(Markup.escape(text or "")).replace("\r", "&#13;").replace("\n", "&#10;"))


def _sentence(text: str) -> str:
    """A name such as `mart.sales` at the start keeps its spelling."""
    first = text[:1] if re.match(r"\w*[_./:]\w", text) else text[:1].upper()
    return first + text[1:] + ("" if text.endswith((".", ":", "?")) else ".")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else wording.cell(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "box_key": unfolding.key_of,
        "breakable": phrases.breakable,
        "by_reason": gaps.by_reason,
        "coded": phrases.coded,
        "described": wording.described,
        "in_page_words": phrases.in_page_words,
        "just_after": phrases.just_after,
        "picked": phrases.picked,
        "most_telling": most_telling,
        "remedy": gaps.remedy,
        "some": some,
        "table_of": lambda ref: Ref(ref.namespace, ref.name),
        "write_notes": wording.write_notes,
        "catalog_details": wording.catalog_details,
        "character": wording.character,
        "counted": wording.counted,
        "duration": wording.duration,
        "exact": _exact,
        "opening": wording.opening,
        "paragraphs": wording.paragraphs,
        "sentence": _sentence,
        "short": wording.short_id,
        "standing": wording.standing,
        "tone": lambda word: _TONES.get(str(word), "plain"),
    }
    environment.globals["namer"] = wording.namer
    return environment


def render(template: str, links: Links | None, **values: Any) -> str:
    """Without links, the page stands alone."""
    return _environment().get_template(f"{template}.html").render(links=links, **values)
