"""What a server is started with."""

import ipaddress
import re
from dataclasses import dataclass, field
from functools import cached_property

from kg.errors import KgError

_TOKEN = re.compile(r"[!-~]+")
_HEADER = re.compile(r"[A-Za-z0-9_-]+")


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
    has_named_tokens: bool = False
    """Whether the store had one when the server started."""
    user_header: str | None = None
    """The header in which a proxy for single sign-on gives the user's name."""
    trusted_proxies: tuple[str, ...] = ()
    """The addresses or networks whose `user_header` is believed."""

    def __post_init__(self) -> None:
        for name, token in (("KG_READ_TOKEN", self.read_token), ("KG_WRITE_TOKEN", self.write_token)):
            if token is not None and not _TOKEN.fullmatch(token):
                raise KgError(f"{name} must be visible ASCII with no spaces, or no client could send it")
        if self.read_token is not None and self.read_token == self.write_token:
            raise KgError("KG_READ_TOKEN and KG_WRITE_TOKEN must differ, or every reader could write")
        if bool(self.user_header) != bool(self.trusted_proxies):
            raise KgError("--user-header and --trusted-proxy go together: the header counts only from those addresses")
        if self.user_header is not None and not _HEADER.fullmatch(self.user_header):
            raise KgError(f"{self.user_header!r} is not a header's name, such as X-Forwarded-User")
        if any(network.prefixlen == 0 for network in self._proxies):
            raise KgError("--trusted-proxy names every address, so anyone could claim any name")
        if not (is_loopback(self.host) or self.is_named or (self.read_token and self.write_token)):
            raise KgError(
                f"{self.host!r} is not a loopback address, so others could reach the server. "
                "Make a token with `kg token add`, set both KG_READ_TOKEN and KG_WRITE_TOKEN, or leave out --host."
            )

    @property
    def is_named(self) -> bool:
        return self.has_named_tokens or self.user_header is not None

    @cached_property
    def _proxies(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        try:
            return [ipaddress.ip_network(text) for text in self.trusted_proxies]
        except ValueError as error:
            raise KgError(f"--trusted-proxy takes an address or a network, such as 10.0.0.0/24: {error}") from None

    def trusts(self, peer: str) -> bool:
        address = address_of(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return address is not None and any(address in network for network in self._proxies)


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """The IP address, or None if the host is a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host.lower() == "localhost" if address is None else address.is_loopback
