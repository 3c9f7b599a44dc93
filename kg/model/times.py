"""Times are UTC to the microsecond, and are written as RFC 3339."""

from datetime import UTC, datetime


def parse_time(text: str) -> datetime:
    """An ISO 8601 time in UTC; one without a zone is taken as UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text.strip().upper())
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(f"{text} is out of range") from error


def parse_moment(text: str) -> datetime:
    """The same, but a bare date is the last instant of that day."""
    moment = parse_time(text)
    return moment.replace(hour=23, minute=59, second=59, microsecond=999_999) if len(text.strip()) <= 10 else moment


def has_zone(text: str) -> bool:
    return datetime.fromisoformat(text.strip().upper()).tzinfo is not None


def format_time(moment: datetime) -> str:
    """The canonical form of XML Schema: `Z`, and no trailing zeros in the fraction."""
    text = moment.astimezone(UTC).replace(tzinfo=None).isoformat()
    return (text.rstrip("0") if moment.microsecond else text) + "Z"


def now() -> datetime:
    return datetime.now(UTC)
