"""Three files land in a bucket. One is filtered out, one imported, and one ends as a dead letter."""

import json
import sys
from pathlib import Path

from google.cloud import pubsub_v1

import pubsim

buckets = Path(sys.argv[1])
emulator = pubsim.Emulator.attach()


def import_orders(message):
    name = message.attributes["objectId"]
    try:
        orders = json.loads((buckets / "uploads" / name).read_text())
    except ValueError:
        print(f"cannot read {name} (attempt {message.delivery_attempt})")
        message.nack()
    else:
        print(f"imported {len(orders)} orders from {name}")
        message.ack()


stream = pubsub_v1.SubscriberClient().subscribe("projects/shop/subscriptions/importer", import_orders)

(buckets / "uploads/orders").mkdir(exist_ok=True)
(buckets / "uploads/notes.txt").write_text("not an order")
(buckets / "uploads/orders/monday.json").write_text('[{"id": 1}, {"id": 2}]')
(buckets / "uploads/orders/tuesday.json").write_text('[{"id": 3}, {"id"')

emulator.wait_for_messages("shop/archive", timeout=60)
emulator.wait_drained("shop/importer", timeout=60)
stream.cancel()
stream.result()

# A storage subscription gathers messages for a minute before it writes a file.
emulator.clock.advance(seconds=60)
emulator.wait_drained("shop/archive", timeout=60)
for file in (buckets / "rejects").iterdir():
    print(f"rejects/{file.name} tells of {json.loads(file.read_text())['name']}")
