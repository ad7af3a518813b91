"""Reads what was published: a topic's recent messages, and those that a search finds."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from pubsim.testing.client.control_client import ControlClient, path_of
from pubsim.testing.client.records import PublishedMessage


def published(client: ControlClient, topic: str, first_page: Any = None) -> list[PublishedMessage]:
    page = first_page or client.request("GET", path_of(topic, "/messages"))
    messages, total = page["messages"], page["total"]
    # A publisher that keeps going must not keep this going too.
    while "nextPageToken" in page and len(messages) < total:
        page = client.request("GET", path_of(topic, "/messages", pageToken=page["nextPageToken"]))
        messages += page["messages"]
    if page["dropped"]:
        warnings.warn(
            f"Older messages of {topic} are gone: pubsim has dropped {page['dropped']:,} of the "
            f"{page['total']:,} that were published, and keeps only recent ones.",
            stacklevel=3,
        )
    return list(map(PublishedMessage.from_json, messages))


def in_publish_order(messages: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """A search gives them topic by topic."""
    return sorted(
        messages,
        key=lambda each: (
            datetime.fromisoformat(each["publishTime"]),
            *map(int, each["messageId"].split(":")),
        ),
    )
