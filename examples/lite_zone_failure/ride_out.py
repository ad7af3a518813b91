"""A regional Lite topic loses its primary zone's storage, and carries on in order from the other zone."""

import queue
from concurrent.futures import ThreadPoolExecutor

from google.cloud.pubsublite.cloudpubsub import PublisherClient, SubscriberClient
from google.cloud.pubsublite.types import FlowControlSettings

import pubsim

TOPIC = "projects/shop/locations/us-central1/topics/clicks"
SUBSCRIPTION = "projects/shop/locations/us-central1/subscriptions/analytics"
emulator = pubsim.Emulator.attach()
received = queue.Queue()


def receive(message):
    received.put(int(message.data))
    message.ack()


def send_and_receive(numbers):
    for number in numbers:
        publisher.publish(TOPIC, b"%d" % number).result(timeout=60)
    print(f"{emulator.placement(TOPIC)[0]} served", [received.get(timeout=60) for _ in numbers])


# On more threads, the client's callbacks could overtake each other.
with PublisherClient() as publisher, SubscriberClient(executor=ThreadPoolExecutor(1)) as subscriber:
    stream = subscriber.subscribe(SUBSCRIPTION, receive, FlowControlSettings(100, 1 << 20))
    send_and_receive(range(3))
    primary = emulator.placement(TOPIC)[0]
    with emulator.fault("zone", zone=primary, component="storage"):
        print(f"{primary} fails")
        send_and_receive(range(3, 6))
    print(f"{primary} is back")
    send_and_receive(range(6, 9))
    emulator.wait_drained(SUBSCRIPTION, timeout=60)
    stream.cancel()
