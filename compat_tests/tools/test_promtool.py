import subprocess

from compat_tests.toolchain import program
from pubsim.control.metrics import METRICS
from pubsim.control.metrics.prometheus import family_type
from tests.support.shop import PROJECT, Shop


def check(text):
    command = [program("promtool"), "check", "metrics"]
    finished = subprocess.run(command, input=text, capture_output=True, text=True)
    return finished.returncode, finished.stdout + finished.stderr


def test_promtool_accepts_a_scrape(server):
    shop = Shop(server)
    shop.topic("orders")
    shop.subscription("packing", "orders")
    shop.lite()
    shop.publish("orders", "a", "b")
    shop.nack("packing")
    server.request(
        "PUT", f"/v1/{PROJECT}/snapshots/before", {"subscription": f"{PROJECT}/subscriptions/packing"}
    )
    text = server.request("GET", "/metrics")
    assert "pubsub_topic_message_sizes_bucket" in text
    assert "pubsublite_subscription_backlog_message_count" in text
    assert check(text) == (0, "")


def test_promtool_accepts_every_name_with_its_type():
    """Some metrics have no series until a rare event, so no one scrape shows them all."""
    lines = []
    for metric in METRICS:
        name, kind = metric.prometheus_name, family_type(metric)
        labels = ",".join(f'{label}="x"' for label in metric.labels)
        sample = f"{name}_count" if kind == "histogram" else name
        lines += [f"# HELP {name} {metric.description}", f"# TYPE {name} {kind}", f"{sample}{{{labels}}} 1"]
    assert check("\n".join(lines) + "\n") == (0, "")
