"""BigQuery's dates, times and intervals, from the text and the numbers that its Storage Write API takes.

Python's own `fromisoformat` will not do: it refuses 2027-1-5, and reads a long run of digits as a date.
Each function raises ValueError, TypeError or OverflowError.
"""

import re
import struct
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1)
_DATE = r"(\d{4})-(\d\d?)-(\d\d?)"
_TIME = r"(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6}))?)?"
_DATETIME = rf"{_DATE}(?:[ Tt]{_TIME})?"
_ZONE = r" ?(?:[Zz]|UTC|([+-])(\d\d?)(?::?(\d\d))?|([A-Za-z_]{1,30}(?:/[\w+-]{1,30}){1,2}))?"
_INTERVAL = r"[+-]?\d{1,5}-\d\d? [+-]?\d{1,7} [+-]?\d{1,8}:\d\d?:\d\d?(?:\.\d{1,6})?"
_DATE_TEXT, _TIME_TEXT, _DATETIME_TEXT, _TIMESTAMP_TEXT, _INTERVAL_TEXT = (
    re.compile(pattern, re.ASCII) for pattern in (_DATE, _TIME, _DATETIME, _DATETIME + _ZONE, _INTERVAL)
)


def timestamp_text(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"seconds", "nanos"}:
        # A protobuf Timestamp, in which a zero counts as not set.
        value = (value["seconds"] or 0) * 10**6 + (value["nanos"] or 0) // 1000
    if type(value) is int:
        value = _EPOCH + timedelta(microseconds=value)
    elif not isinstance(value, datetime):
        parts = _parts(_TIMESTAMP_TEXT, value)
        value = _moment(parts).replace(tzinfo=_zone(*parts[7:]))
    if value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return f"{value.isoformat(timespec='microseconds')}Z"


def datetime_text(value: Any) -> str:
    if type(value) is not int:
        return _moment(_parts(_DATETIME_TEXT, value)).isoformat()
    day = date(value >> 46, value >> 42 & 15, value >> 37 & 31)
    return datetime.combine(day, _unpacked_time(value & (1 << 37) - 1)).isoformat()


def date_text(value: Any) -> str:
    if type(value) is int:
        value = _EPOCH.date() + timedelta(days=value)
    return str(value if type(value) is date else date(*map(int, _parts(_DATE_TEXT, value))))


def time_text(value: Any) -> str:
    if type(value) is int:
        value = _unpacked_time(value)
    return str(value if isinstance(value, time) else _time(*_parts(_TIME_TEXT, value)))


def interval_text(value: Any) -> str:
    if isinstance(value, bytes) and len(value) == 12:
        # Avro's duration.
        months, days, milliseconds = struct.unpack("<3I", value)
        minutes, seconds = divmod(milliseconds / 1000, 60)
        value = f"{months // 12}-{months % 12} {days} {minutes // 60:.0f}:{minutes % 60:.0f}:{seconds:g}"
    _parts(_INTERVAL_TEXT, value)
    return str(value)


def _parts(pattern: re.Pattern[str], text: Any) -> tuple[str, ...]:
    if (match := pattern.fullmatch(text)) is None:
        raise ValueError
    return match.groups("")


def _time(hour: str, minute: str, second: str, fraction: str) -> time:
    return time(int(hour or 0), int(minute or 0), int(second or 0), int(fraction.ljust(6, "0")))


def _moment(parts: tuple[str, ...]) -> datetime:
    return datetime.combine(date(*map(int, parts[:3])), _time(*parts[3:7]))


def _unpacked_time(bits: int) -> time:
    """As BigQuery's CivilTimeEncoder packs it."""
    return time(bits >> 32, bits >> 26 & 63, bits >> 20 & 63, bits & (1 << 20) - 1)


def _zone(sign: str, hours: str, minutes: str, name: str) -> tzinfo | None:
    if sign:
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0"))))
    try:
        return ZoneInfo(name) if name else None
    except (LookupError, OSError):
        raise ValueError from None
