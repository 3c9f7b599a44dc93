"""The text of a file that a person saved: Unicode if it is that, and otherwise Windows-1252."""

import math
import re

from charset_normalizer import from_bytes

from kg.errors import InputError
from kg.model.findings import Finding
from kg.sources.files import Source
from kg.sources.reading import warning

_UNREADABLE = "it is damaged, or is neither Unicode nor Windows-1252. Save it as UTF-8."
_GUESSED = "The file is not Unicode, and was read as Windows-1252. If its accents look wrong, save it as UTF-8."
_BEFORE_ACCENTED_LINE = re.compile(rb"(?<=[\r\n])(?=[^\r\n]*[\x80-\xff])")


def decode(source: Source, limit: int) -> tuple[str, list[Finding]]:
    """The text, and a warning if its encoding was a guess."""
    data, unmarked = source.read(limit), source.encoding == "utf-8"
    allowed = ["utf_8", "cp1252"] if unmarked else [source.encoding.removesuffix("-sig")]
    parts: list[str] = []
    warnings: list[Finding] = []
    # Rows pasted together from two programs can differ in their encoding.
    for part in _BEFORE_ACCENTED_LINE.split(data) if unmarked else [data]:
        # With a sample of one byte the library takes the first encoding that fits all the bytes.
        # With a larger one it judges the words, and takes valid UTF-8 such as "5€" for Windows-1252.
        found = from_bytes(part, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=allowed).best()
        if found is None or (found.encoding == "cp1252" and not warnings):
            line = len(re.findall(r"\r\n?|\n", "".join(parts))) + 1 if unmarked else None
            if found is None:
                raise InputError(_UNREADABLE, source.name, line)
            warnings.append(warning("encoding", _GUESSED, source.name, line))
        parts.append(str(found))
    return "".join(parts), warnings
