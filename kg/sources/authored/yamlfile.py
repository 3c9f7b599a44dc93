"""Reads YAML from the parser's events, so that every scalar stays the text that was written."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from kg.errors import InputError
from kg.sources.authored.documents import read_documents
from kg.sources.authored.forms import SECTIONS
from kg.sources.authored.nodes import Context, Node, closest, quoted
from kg.sources.files import Source
from kg.sources.reading import Options, Reading, Skipped

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 128
MAX_REPEATED = 1_000_000
"""How many characters and values a file's aliases may stand for."""

_NULLS = ("", "~", "null", "Null", "NULL")
_ODD_SPACE = re.compile(r"(?:^[ -]*|\w:)[\u00a0\u202f\u3000]", re.MULTILINE)
_KEY = re.compile(r"^( *)[{\"']{0,2}([A-Za-z_][\w -]{0,60})[\"']?[ \t]*:(?:\s|$)", re.MULTILINE)


def read(source: Source, options: Options) -> Reading:
    if source.named.in_folder and not _is_ours(source.preview):
        yield Skipped(source.name)
        return
    context = Context(source.name, options)
    roots = [root for root in _parse(context.read(source, MAX_BYTES), context) if not root.blank]
    if not roots:
        raise InputError("the file is empty", source.name)
    keys = [key for root in roots if isinstance(root.value, dict) for key in root.value]
    if not any(closest(key, SECTIONS) for key in keys):
        reason = f"it is no lineage file: it has none of the keys {', '.join(SECTIONS)}. `kg template` writes one."
        raise InputError(reason, source.name)
    items = list(read_documents(roots, context))
    if not items and not source.named.in_folder:
        raise InputError("it lists nothing to record", source.name)
    yield from items or [Skipped(source.name)]


def _is_ours(text: str) -> bool:
    """Told without parsing, since a file of ours that is broken must be refused and not skipped."""
    found = _KEY.findall(text)
    margin = min((len(indent) for indent, _ in found), default=0)
    keys = {key for indent, key in found if len(indent) == margin}
    ours = {key for key in keys if closest(key, SECTIONS, 0.85)}
    return bool(ours) and len(ours | (keys & {"namespace"})) > len(keys - ours - {"namespace"})


def _parse(text: str, context: Context) -> list[Node]:
    try:
        return list(_Builder(YAML(typ="safe", pure=True).parse(text), context).roots())
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError("it holds a control character. Remove it.", context.source, line) from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        opened = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        mend = "Indent with spaces, line up the keys, and put text with : # [ { or a leading symbol in quotes."
        if odd := _ODD_SPACE.search(text):
            mend = f"Line {text.count(chr(10), 0, odd.start()) + 1} has a no-break space where YAML needs a plain one."
        raise InputError(f"it is not YAML: {error.problem}{opened}. {mend}", context.source, line) from None
    except (YAMLError, AssertionError, ValueError, OverflowError):
        # The parser fails in these ways on a %YAML directive or an escape that it does not know.
        raise InputError("it is not YAML 1.1 or 1.2. Check its % directives and \\ escapes.", context.source) from None


class _Builder:
    def __init__(self, stream: Iterator[Any], context: Context) -> None:
        self._events, self._context = stream, context
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        """Each with its size and its height."""
        self._size = self._repeated = self._deepest = 0

    def roots(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                yield self._node(event, 0)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        size, deepest, self._deepest = self._size, self._deepest, 0
        self._reach(depth, line)
        self._size += 1
        if isinstance(event, events.ScalarEvent):
            self._size += len(event.value)
            # YAML trims plain spaces from unquoted text, and a no-break space looks just the same.
            text = self._whole_characters(event.value, line) if event.style else event.value.strip()
            node = Node(text, line, blank=not event.style and text in _NULLS)
        elif isinstance(event, events.SequenceStartEvent):
            node = Node(self._children(depth), line)
        else:
            node = Node(self._mapping(self._children(depth)), line)
        if event.tag and not str(event.tag).startswith("tag:yaml.org,2002:"):
            self._context.fault(line, "a value starts with !, which YAML reads as a tag. Put it in quotes.")
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return node

    def _whole_characters(self, text: str, line: int) -> str:
        """JSON escapes an emoji as two halves, and the parser does not join them."""
        halves = text.encode("utf-16", "surrogatepass")
        try:
            return halves.decode("utf-16")
        except UnicodeDecodeError:
            self._context.fault(line, "a \\u escape stands for half a character. Write the character itself.")
            return halves.decode("utf-16", "replace")

    def _reach(self, depth: int, line: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH}", self._context.source, line)

    def _alias(self, name: str, line: int, depth: int) -> Node:
        if name not in self._anchors:
            reason = f"{quoted('*' + name)} refers to no earlier anchor. Put text that starts with * in quotes."
            raise InputError(reason, self._context.source, line)
        node, size, height = self._anchors[name]
        self._reach(depth + height, line)
        self._size += size
        self._repeated += size
        if self._repeated > MAX_REPEATED:
            reason = f"its aliases expand past the limit of {MAX_REPEATED:,} characters. Split the file."
            raise InputError(reason, self._context.source, line)
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _mapping(self, children: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                self._context.fault(key.line, "a key must be plain text. Put text with { or [ in quotes.")
            elif key.value == "<<":
                for other in node.value if isinstance(node.value, list) else [node]:
                    if isinstance(other.value, dict):
                        merged = other.value | merged
                    else:
                        self._context.fault(key.line, "<< merges keys and values. Give it an alias of some.")
            elif key.value in own:
                first = own[key.value].line
                self._context.fault(
                    key.line, f"{quoted(key.value)} is already on line {first}. Keep one, or join them."
                )
            else:
                own[key.value] = Node(node.value, key.line, node.blank)
        return merged | own
