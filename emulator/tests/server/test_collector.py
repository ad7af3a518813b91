"""In a process of its own, since it changes the interpreter's collector."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import gc, weakref
from pubsim.server.collector import Collector
from tests.support.api import Api

class Cycle:
    def __init__(self):
        self.me = self

api = Api()
seeding = True
Collector(cloud := api.cloud, lambda: seeding)
visited = []
gc.callbacks.insert(0, lambda phase, _: visited.append(len(gc.get_objects())))
held = [Cycle() for _ in range(500_000)]
assert visited and max(visited) < 150_000, visited
first = weakref.ref(held[0])
del held
gc.collect()
assert first() is not None
cloud.reset()
api.wait(1)
assert first() is not None
seeding = False
api.wait(1)
assert first() is None

for number in range(3000):
    api.publish(api.topic(f"topic-{number}"), "used")
visited.clear()
cloud.reset(keep_resources=True)
gc.collect()
assert len(visited) > 10 and max(visited) < 50_000, visited
"""


def test_no_collection_visits_much_and_a_reset_frees_what_was_frozen():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=Path(__file__).parents[2])
