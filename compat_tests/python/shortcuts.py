"""Short ways to make the usual calls with the official clients, in one project."""

from compat_tests.python.support import publisher_for, subscriber_for


class Clients:
    def __init__(self, server, transport, project):
        self.publisher = publisher_for(server, transport)
        self.subscriber = subscriber_for(server, transport)
        self.project = f"projects/{project}"

    def topic(self, topic_id="orders", **fields):
        return self.publisher.create_topic({"name": f"{self.project}/topics/{topic_id}", **fields}).name

    def subscription(self, topic, subscription_id="packing", **fields):
        name = f"{self.project}/subscriptions/{subscription_id}"
        return self.subscriber.create_subscription({"name": name, "topic": topic, **fields}).name

    def publish(self, topic, *data, **fields):
        # The batching client hides the plain call behind this name.
        send = getattr(self.publisher, "_gapic_publish", self.publisher.publish)
        messages = [{"data": item, **fields} for item in data]
        return list(send(topic=topic, messages=messages, retry=None, timeout=10).message_ids)

    def pull(self, subscription, limit=1000):
        request = {"subscription": subscription, "max_messages": limit, "return_immediately": True}
        return list(self.subscriber.pull(request).received_messages)

    def ack(self, subscription, *received):
        self.subscriber.acknowledge(subscription=subscription, ack_ids=[item.ack_id for item in received])

    def nack(self, subscription, *received):
        ack_ids = [item.ack_id for item in received]
        self.subscriber.modify_ack_deadline(
            subscription=subscription, ack_ids=ack_ids, ack_deadline_seconds=0
        )


def data(received):
    return [item.message.data for item in received]
