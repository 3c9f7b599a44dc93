"""What a server is started with."""

import ipaddress
import re
from dataclasses import dataclass, field

from kg.errors import KgError

_TOKEN = re.compile(r"[!-~]+")


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 5000
    read_token: str | None = field(default=None, repr=False)
    write_token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    """Further names by which clients reach the server, such as a proxy's."""
    query_seconds: float = 30
    query_megabytes: int = 1024
    backlog: int = 100_000
    """How many acknowledged events may wait to be derived."""
    stall_seconds: float = 60
    """How long the backlog may stand still before `/healthz` fails."""

    def __post_init__(self) -> None:
        for name, token in (("KG_READ_TOKEN", self.read_token), ("KG_WRITE_TOKEN", self.write_token)):
            if token is not None and not _TOKEN.fullmatch(token):
                raise KgError(f"{name} must be visible ASCII with no spaces, or no client could send it")
        if self.read_token is not None and self.read_token == self.write_token:
            raise KgError("KG_READ_TOKEN and KG_WRITE_TOKEN must differ, or every reader could write")
        if not is_loopback(self.host) and not (self.read_token and self.write_token):
            raise KgError(
                f"{self.host!r} is not a loopback address, so others could reach the server. "
                "Set both KG_READ_TOKEN and KG_WRITE_TOKEN, or leave out --host."
            )


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """The IP address, or None if the host is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host.lower() == "localhost" if address is None else address.is_loopback
