"""Publishes 100,000 messages and checks that each arrives. It needs only PUBSUB_EMULATOR_HOST."""

import os
import sys
import threading
import time
import uuid

from google.cloud import pubsub_v1

if "PUBSUB_EMULATOR_HOST" not in os.environ:
    sys.exit("Set PUBSUB_EMULATOR_HOST, or this would go to Google.")

count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
publisher = pubsub_v1.PublisherClient(pubsub_v1.types.BatchSettings(max_messages=1000))
subscriber = pubsub_v1.SubscriberClient()
name = f"numbers-{uuid.uuid4().hex[:8]}"
topic = publisher.create_topic(name=f"projects/demo/topics/{name}").name
subscription = subscriber.create_subscription(name=f"projects/demo/subscriptions/{name}", topic=topic).name

start = time.monotonic()
futures = [publisher.publish(topic, b"%d" % number) for number in range(count)]
missing = {(future.result(), b"%d" % number) for number, future in enumerate(futures)}
print(f"Published {count:,} messages in {time.monotonic() - start:.1f} s")

all_here = threading.Event()


def receive(message):
    missing.discard((message.message_id, message.data))
    message.ack()
    if not missing:
        all_here.set()


start = time.monotonic()
stream = subscriber.subscribe(subscription, receive)
all_here.wait(timeout=300)
stream.cancel()
stream.result()
subscriber.delete_subscription(subscription=subscription)
publisher.delete_topic(topic=topic)
if missing:
    sys.exit(f"{len(missing):,} messages did not arrive")
print(f"Received each of the {count:,} messages in {time.monotonic() - start:.1f} s")
