"""Takes the credentials out of text that names a table, a file or a URL."""

import re

_URL = re.compile(r"(.*?\w://)(.*)", re.S)
_HOST_AND_PORT = re.compile(r"[^:@]*(:\d+)?")
# In these schemes the part before the @ is a container, and belongs to the name.
_CONTAINER = re.compile(r"(abfss?|wasbs?)://[a-z0-9$-]+@[^@:]*$", re.I)
_SETTING = re.compile(r"(pass\w{0,6}|pwd|secret|token|key|sig|signature)\s*=|:[^/\\@]{1,200}@", re.I)


def without_credentials(location: str) -> str:
    """The location with no user, password, query or fragment; empty if it is a connection string."""
    url = _URL.match(location)
    if not url:
        return "" if _SETTING.search(location) else location
    scheme, rest = url.groups()
    if not _CONTAINER.match(scheme + _authority(rest)):
        if not _HOST_AND_PORT.fullmatch(_authority(rest)):
            # An unescaped password may hold any character, so the first @ counts wherever it is.
            rest = rest.partition("@")[2] or rest
        rest = rest[_authority(rest).rfind("@") + 1 :]
    return scheme + re.split(r"[?#;\s]" if "jdbc:" in scheme else r"[?#;]", rest)[0]


def _authority(rest: str) -> str:
    return re.split(r"[/?#]", rest)[0]
