"""A reset of Lite. Each function yields wherever other calls may run.

A resource that stays is emptied in place. Its readers are told as of a seek, on which clients drop
the messages that they hold; its other streams notice nothing.
"""

from collections.abc import Iterator

from pubsim.core.names import project_number, project_of
from pubsim.core.runtime import Reset
from pubsim.lite.service import Lite


def reset_resources(lite: Lite, reset: Reset) -> Iterator[None]:
    """Leaves the exports stopped."""
    number = reset.project and project_number(reset.project)
    for subscription in lite.subscriptions.registry.surviving(number):
        topic = subscription.topic
        if reset.keeps(subscription) and (reset.keep_resources or (topic and reset.keeps(topic))):
            lite.exports.stop(subscription.name)
        else:
            lite.subscriptions.delete(subscription.name)
        yield
    for topic in lite.topics.registry.surviving(number):
        if reset.keeps(topic):
            topic.empty()
        else:
            lite.topics.delete(topic.name)
        yield
    for reservation in lite.reservations.registry.surviving(number):
        # A client may have attached a new topic meanwhile.
        if reset.keeps(reservation) or reservation.topics:
            reservation.forget_usage()
        else:
            lite.reservations.delete(reservation.name)
        yield
    for operation in lite.operations.registry.surviving(number):
        lite.operations.delete(operation.name)
        yield
    if reset.project is None:
        catalogs = (lite.subscriptions, lite.topics, lite.reservations)
        lite.projects.keep_only({project_of(each.name) for catalog in catalogs for each in catalog.registry})


def start_exports(lite: Lite, reset: Reset) -> Iterator[None]:
    number = reset.project and project_number(reset.project)
    for subscription in lite.subscriptions.registry.surviving(number):
        lite.exports.follow_config(subscription.name, subscription)
        yield
