"""Order, packaging, shipping and notification services that know only their topics."""

import base64
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.cloud import pubsub_v1

publisher, subscriber = pubsub_v1.PublisherClient(), pubsub_v1.SubscriberClient()
news = queue.Queue()


def publish(topic, order, **attributes):
    publisher.publish(f"projects/shop/topics/{topic}", json.dumps(order).encode(), **attributes).result()


def on(subscription):
    def start(handle):
        def receive(message):
            handle(json.loads(message.data))
            message.ack()

        return subscriber.subscribe(f"projects/shop/subscriptions/{subscription}", receive)

    return start


@on("packaging")
def pack(order):
    publish("packages", {**order, "box": "small" if order["size"] < 42 else "large"})


@on("shipping")
def ship(order):
    publish("shipments", {**order, "tracking": f"TRACK-{order['id']}"})


@on("order-status")
def close_order(order):
    news.put(f"order {order['id']} is closed")


@on("notify-ordered")
def thank(order):
    news.put(f"mail: thank you for order {order['id']}")


@on("notify-packed")
def tell_of_box(order):
    news.put(f"mail: order {order['id']} is in a {order['box']} box")


class ShipmentWebhook(BaseHTTPRequestHandler):
    def do_POST(self):
        envelope = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        order = json.loads(base64.b64decode(envelope["message"]["data"]))
        self.send_response_only(204)
        self.end_headers()
        news.put(f"mail: order {order['id']} is on its way as {order['tracking']}")


webhook = ThreadingHTTPServer(("127.0.0.1", 0), ShipmentWebhook)
threading.Thread(target=webhook.serve_forever, daemon=True).start()
subscriber.modify_push_config(
    subscription="projects/shop/subscriptions/notify-shipped",
    push_config={"push_endpoint": f"http://127.0.0.1:{webhook.server_port}/shipped"},
)

publish("orders", {"id": 1, "size": 38}, kind="shoe")
publish("orders", {"id": 2, "size": 45}, kind="shoe")
publish("orders", {"id": 3}, kind="gift-card")

# Four pieces of news for each pair of shoes, and one for the gift card, which needs no box.
for _ in range(9):
    print(news.get(timeout=60))
for stream in (pack, ship, close_order, thank, tell_of_box):
    stream.cancel()
    stream.result()
