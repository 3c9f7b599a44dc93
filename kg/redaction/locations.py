"""Takes credentials out of URLs and connection strings."""

import re
from collections.abc import Callable
from functools import lru_cache

from kg.redaction.names import CREDENTIAL, is_credential_name, is_secret_name

HIDDEN = "[redacted]"
VALUE = r"""\{(?:[^{}]|\}\})*+\}|"(?:[^"\\]|\\.|"")*+"|'(?:[^'\\]|\\.|'')*+'"""
"""A value in braces or quotes, which may hold the separator."""
# A URL's password may hold an unescaped @ or /. It ends at the last @ before the URL's query or properties.
_URL_PASSWORD = (
    r"(?<=://)[^/:@\s]{0,200}:(?!\d+(?:/|$|[;?]\w+=))"
    r"(?:[^/?#;\s]*@(?=[\w-]+[.:][\w.:,-]++(?:/[^@?#;]*+)?(?:[?#;]|$))"
    r"|\S{0,500}@(?=[^@/\s]*+(?:[/?#;]|$))|[^/@\s]++@)"
)
# The key of an Azure function is long and of mixed case. Any other code is a filter.
_FUNCTION_KEY = r"code=(?-i:(?=[^&]{0,60}[a-z])(?=[^&]{0,60}[A-Z]))[\w%=/+-]{14,}"
# Each match is replaced by its group.
_CREDENTIALS = (
    # Oracle's user/password@host
    r'(oracle:(?:thin|oci8?):[\w$#.\[\]"-]+)/(?:"[^"]{1,200}"|\S{1,200})(?=@)',
    r"^([\w$#]+)/[^/\s]{1,200}(?=@(?://|\(DESCRIPTION|(?!sha\d|\d{4}-)[\w.-]+:\d{2,5}[/:]\w))",
    # Go's user:password@tcp(host), and user:password@host:port/database
    r"^(?!jdbc:)([\w.-]+):(?!//)(?:\S{1,200}(?=@(?:(?:tcp6?|unix)\(|/\w+(?:\?|$)))"
    r"|[^:/\\\s]+(?=@(?!sha\d|\d{4}-)[\w.-]+:\d{2,5}/))",
    rf"{_URL_PASSWORD}|(://[^/:@;\s]++@[\w.-]++):(?!\d+[;?])[^/@\s]++(?=@)",
    r"^((?:git\+)?https?://)[^/\s]*@|(?<=[)=])\(password=[^)]*\)|,LOGDATA=[^,]*",
    r"(://hooks\.(?:slack|zapier)\.com(?:/\w+){3})/[\w/-]+",
    r"(://[\w.]*discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+|\.office\.com/webhook\w*/[\w@-]+)/[\w/-]+",
    r"(://api\.telegram\.org/bot\d+):[\w-]+",
    rf"(?<=[?&]){_FUNCTION_KEY}&|[?&]{_FUNCTION_KEY}$|#(?:access|id)_token=.*()",
)
_PATTERNS = [re.compile(pattern, re.IGNORECASE) for pattern in _CREDENTIALS]
_CONNECTION = re.compile(
    r"^(?:jdbc|odbc):|(?:^|[;,\s])(?:host|server|data source|driver|dsn|user|uid|dbname|endpoint|account(?:name)?) ?="
    r"|[;\s](?:password|pwd) ?=",
    re.IGNORECASE,
)
_SEPARATORS = {
    r"\s": re.compile(r"^[a-z_]+ ?= ?[^\s;]*+(?<!,)\s++[a-z_]+ ?="),
    ",": re.compile(r"^[^;]*,\s?\w{1,60}="),
    ";": re.compile(r";|^jdbc:"),
}
_QUERY_KEY = re.compile(r"(?:^|[&#])([^&#=]*+)=")
_DATABASE = re.compile(r"(?:db|dbname|database(?:name)?|catalog|(?:current)?schema|host|port)=[^#]*", re.IGNORECASE)
_PROPERTY = re.compile(rf";([^;=]{{1,60}})=(?:{VALUE})?[^;]*")
# In Azure's schemes the part before the @ is a container, and belongs to the name.
_USER = re.compile(
    r"((?:abfs|wasb)s?://[a-z0-9$-]+@)|(?<=://)(?:[^/?#;]*@|[^/:@]*+:(?!\d+(?:[/?#;]|$))[^@]{0,500}@)", re.IGNORECASE
)
_SETTING = re.compile(r"(?:(?<![\w/\\])(?!^\w+=[\w-]*/)(\w++)|(?<!\w)(\w++))\s*+=|(:[^/\\@]{1,200}@)")


def settled(clean: Callable[[str], str], text: str, otherwise: str = HIDDEN) -> str:
    """Dropping a part can change how the rest reads, so only a text that no longer changes is returned."""
    for _ in range(6):
        text, before = clean(text), text
        if text == before:
            return text
    return otherwise


@lru_cache(maxsize=1024)
def clean_name(name: str) -> str:
    """A namespace or name, exactly as given unless it carries a credential. Dataset IRIs are made from the result."""
    return settled(_without_credentials, name) if "=" in name or "@" in name or "://" in name else name


def clean_url(url: str) -> str:
    """The URL without credentials, user, query or fragment."""
    return settled(lambda text: re.split("[?#]", _USER.sub(r"\1", clean_name(text)), maxsplit=1)[0], url)


def clean_location(location: str) -> str:
    """The table or file that a string in SQL names. Empty if the string is a connection string."""
    if "://" in location:
        location = settled(lambda url: re.split(r"[;\s]" if "jdbc:" in url else ";", clean_url(url))[0], location)
        return location if "://" in location else ""
    settings = _SETTING.findall(location)
    secret = any(login or is_secret_name(key) or is_credential_name(folder) for key, folder, login in settings)
    return "" if secret or clean_name(location) != location else location


def _without_credentials(name: str) -> str:
    if _CONNECTION.search(name) and "=" in name.partition("?")[0]:
        name = _without_passwords(name)
    for pattern in _PATTERNS:
        name = pattern.sub(r"\1", name)
    if "://" in name:
        name = _PROPERTY.sub(lambda match: "" if is_secret_name(match[1]) else match[0], name)
    base, _, query = name.partition("?")
    if not any(map(is_secret_name, _QUERY_KEY.findall(query))):
        return name
    # A signed query changes with each signing, so only the part that tells one database from another stays.
    return f"{base}?{'&'.join(filter(_DATABASE.fullmatch, query.split('&')))}".removesuffix("?")


def _without_passwords(connection: str) -> str:
    """Settings are parted by semicolons (ODBC, Db2), commas (Teradata) or spaces (libpq)."""
    end = next((mark for mark, sign in _SEPARATORS.items() if sign.search(connection)), r"\s")
    lead = "[:/]" if connection.startswith("jdbc:teradata:") else ":"
    setting = rf"[\w. -]{{0,60}}?(?:{CREDENTIAL}) ?= ?(?:{VALUE})?[^{end}]*"
    return re.sub(rf"(?i)[{end}]{setting}|(?:^|(?<={lead})){setting}[{end}]? ?", "", connection)
