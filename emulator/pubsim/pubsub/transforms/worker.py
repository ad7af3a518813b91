"""The process in which JavaScript runs. It imports nothing of pubsim, so that it starts quickly.

The engine's own time limit cannot stop a long built-in call, such as a search in a string, and counts
the CPU of its whole process. So it runs here, where a watchdog can end it at no cost to the server.

Each request is (code, function name, inputs, stop at failure); with no inputs the code is only loaded.
Each reply is (results for the first inputs, whether the process goes on). A request gets a fresh
context, so nothing that one resource's code does can be seen by another's, or outlive it.
"""

import os
import pickle
import signal
import sys
import threading
import time
from typing import Any

TIME_LIMIT_SECONDS = 0.5
MEMORY_LIMIT_BYTES = 128 << 20
TOO_SLOW = f"Execution of JavaScript UDF timed out. It may run for {TIME_LIMIT_SECONDS * 1000:.0f} ms"
NO_FUNCTION = "Failed to find function in provided code"

Result = tuple[bool, str]
"""True and the JSON that the harness returned, or False and why the function failed."""

# Built before the user's code runs, which could replace the globals that it uses.
# It throws plain text, since an Error would name a line of this as if it were the user's.
_HARNESS = """
(({parse, stringify}, {freeze, entries}, {isArray}, Later) => fn => input => {
  const [message, metadata] = parse(input);
  const given = message.data;
  const result = fn(message, freeze(metadata));
  if (result === null) return "null";
  if (typeof result !== "object" || result instanceof Later) {
    throw "Return value is not an object. It must be a message or null";
  }
  const {data, attributes} = result;
  if (typeof data !== "string") throw "the returned message's data must be a string";
  const absent = attributes === undefined || attributes === null;
  if (!absent && (typeof attributes !== "object" || isArray(attributes))) {
    throw "the returned message's attributes must be an object";
  }
  const pairs = absent ? null : entries(attributes);
  for (const [key, value] of pairs ?? []) {
    if (typeof value !== "string") throw `the returned attribute ${key} must be a string`;
  }
  return stringify([data === given ? null : data, pairs]);
})(JSON, Object, Array, Promise)
"""
# The engine's extras. Production has only what ECMAScript defines.
_REMOVE_EXTRAS = (
    "for (const name of ['atob', 'btoa', 'performance', 'queueMicrotask']) delete globalThis[name]"
)
_WATCH_EVERY_SECONDS = 0.1
_REPLY_CHARACTERS = 10_000_000
_REPLY_AFTER_SECONDS = 0.3


class Worker:
    def __init__(self) -> None:
        import quickjs

        self._engine = quickjs
        self._results: list[Result] = []
        self._busy = threading.Event()
        self._recording = threading.Lock()
        self._began = 0.0

    def serve(self) -> None:
        threading.Thread(target=self._watch, args=(os.getppid(),), daemon=True).start()
        while True:
            # Made while the server is busy with the last reply.
            context = self._engine.Context()
            context.set_memory_limit(MEMORY_LIMIT_BYTES)
            context.set_time_limit(TIME_LIMIT_SECONDS)
            context.eval(_REMOVE_EXTRAS)
            harness = context.eval(_HARNESS)
            request = pickle.load(sys.stdin.buffer)
            self._results, self._began = [], time.process_time()
            self._busy.set()
            self._run(context, harness, *request)
            with self._recording:
                self._busy.clear()
                self._reply(goes_on=True)

    def _run(self, context: Any, harness: Any, code: str, name: str, inputs: list[str], stop: bool) -> None:
        try:
            context.eval(f"{code}\n;undefined")
            function = context.eval(f"typeof {name} === 'function' ? {name} : null")
        except (self._engine.JSException, ValueError) as error:
            self._results = [(False, _reason(error))] * max(len(inputs), 1)
            return
        if function is None:
            self._results = [(False, NO_FUNCTION)] * max(len(inputs), 1)
            return
        transform = harness(function)
        size, reply_at = 0, time.process_time() + _REPLY_AFTER_SECONDS
        for text in inputs:
            try:
                succeeded, output = True, transform(text)
            except (self._engine.JSException, ValueError) as error:
                succeeded, output = False, _reason(error)
            with self._recording:
                self._results.append((succeeded, output))
                self._began = time.process_time()
            size += len(output)
            if size > _REPLY_CHARACTERS or self._began > reply_at or (stop and not succeeded):
                return

    def _watch(self, parent: int) -> None:
        while self._busy.wait():
            time.sleep(_WATCH_EVERY_SECONDS)
            if os.getppid() != parent:
                os._exit(0)
            with self._recording:
                if self._busy.is_set() and time.process_time() - self._began > 1.2 * TIME_LIMIT_SECONDS:
                    self._results.append((False, TOO_SLOW))
                    self._reply(goes_on=False)
                    os._exit(0)

    def _reply(self, *, goes_on: bool) -> None:
        sys.stdout.buffer.write(pickle.dumps((self._results, goes_on)))
        sys.stdout.buffer.flush()


def _reason(error: Exception) -> str:
    message, _, stack = str(error)[:2000].partition("\n    at ")
    if message.startswith("InternalError: interrupted"):
        return TOO_SLOW
    if message.startswith("InternalError: out of memory"):
        return f"it needed more than {MEMORY_LIMIT_BYTES >> 20} MiB of memory"
    # A thrown value that is no Error has "undefined" for a stack.
    message = message.removesuffix("\nundefined").strip()
    # The first frames may be a built-in function's, or a place in the text that JSON.parse was given.
    frames = stack.rstrip().split("\n    at ")
    place = next((frame for frame in frames if "(<input>:" in frame), frames[0]).replace("<input>:", "line ")
    return f"{message} at {place}" if place else message


if __name__ == "__main__":
    # Ctrl-C reaches the whole process group. This process ends when the server closes its input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Worker().serve()
