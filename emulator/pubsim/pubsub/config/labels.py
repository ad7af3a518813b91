"""Production's rules for labels and tags on topics, subscriptions and snapshots."""

import re
import unicodedata
from collections.abc import Mapping

from pubsim.core.errors import InvalidArgument, check_range, excerpt, invalid_argument

MAX_LABELS = 64
MAX_LENGTH = 63
MAX_TAGS = 50

_KEY_PATTERN = r"[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}"
_VALUE_PATTERN = r"[\p{Ll}\p{Lo}\p{N}_-]{0,63}"
_TAG_KEY = re.compile(r"[^/]+/[^/]+")
_TAG_VALUE = re.compile(r"(tagValues/)?[^/]+")


def check_labels(labels: Mapping[str, str]) -> None:
    if len(labels) > MAX_LABELS:
        raise _bad_labels(f"at most {MAX_LABELS} entries allowed but found {len(labels)}")
    for key in sorted(labels):
        if not (key and _is_letter(key[0]) and _is_label_text(key)):
            raise _bad_labels(
                f'key "{excerpt(key)}" does not conform to regular expression "{_KEY_PATTERN}"; it must have '
                f"1 to {MAX_LENGTH} lowercase letters, digits, underscores or dashes, and start with a letter"
            )
        if not _is_label_text(value := labels[key]):
            raise _bad_labels(
                f'value "{excerpt(value)}" does not conform to regular expression "{_VALUE_PATTERN}"; '
                f"it must have at most {MAX_LENGTH} lowercase letters, digits, underscores or dashes"
            )


def check_tags(tags: Mapping[str, str]) -> None:
    """Only their form: there is no Resource Manager here to look them up in."""
    check_range("the number of tags", len(tags), 0, MAX_TAGS)
    for key in sorted(tags):
        value = tags[key]
        if not _TAG_KEY.fullmatch(key):
            field, issue = "tagKey", "Invalid tag key specified."
        elif not value:
            field, issue = "tagValue", "The TagValue field must be populated for an entry in the Tags map."
        elif not _TAG_VALUE.fullmatch(value):
            field, issue = "tagValue", "Invalid tag value specified."
        elif key.startswith("tagKeys/") != value.startswith("tagValues/"):
            field, issue = "tagValue", "Both TagKey and TagValue must be provided in the same format."
        else:
            continue
        raise InvalidArgument(
            f'INVALID_ARGUMENT: field [tags.{field}] has issue [{issue}] A tag is like "my-project/env": '
            f'"prod" or "tagKeys/123": "tagValues/456", not "{excerpt(key)}": "{excerpt(value)}". '
            "For a plain note, use labels."
        )


def _bad_labels(reason: str) -> InvalidArgument:
    return invalid_argument(f'Invalid labels: Invalid field "labels"; {reason}')


def _is_letter(character: str) -> bool:
    return unicodedata.category(character) in ("Ll", "Lo")


def _is_label_text(text: str) -> bool:
    return len(text) <= MAX_LENGTH and all(
        _is_letter(character) or character in "_-" or unicodedata.category(character)[0] == "N"
        for character in text
    )
