"""Prints how many messages a second Google's Python subscriber drains from a backlog."""

import itertools
import os
import sys
import time

from google.cloud import pubsub_v1

SECONDS = 4


def main(host_port: str, subscription: str) -> None:
    os.environ["PUBSUB_EMULATOR_HOST"] = host_port
    counter, arrivals = itertools.count(1), []

    def on_message(message: pubsub_v1.subscriber.message.Message) -> None:
        message.ack()
        if next(counter) % 100 == 0:
            arrivals.append(time.perf_counter())

    pubsub_v1.SubscriberClient().subscribe(subscription, on_message)
    time.sleep(SECONDS)
    seen = list(arrivals)
    print(100 * (len(seen) - 1) / (seen[-1] - seen[0]), flush=True)
    # An orderly shutdown would wait for the messages that the client still holds.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
