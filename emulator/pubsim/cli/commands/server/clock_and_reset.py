"""`clock` and `reset`."""

from cyclopts import App

from pubsim.cli.commands import app
from pubsim.cli.durations import Seconds
from pubsim.cli.output import AsJson, print_result
from pubsim.testing.client.control_client import CONTROL, ControlClient
from pubsim.testing.client.names import project_id

clock = app.command(App(name="clock", help="Show, advance, freeze or resume the server's clock."))


@clock.default
@clock.command
def show(*, as_json: AsJson = False) -> None:
    """Show the server's time."""
    _call("GET", "", as_json)


@clock.command
def advance(
    duration: Seconds,
    /,
    *,
    expire_leases: bool = False,
    settle: bool = False,
    timeout: float | None = None,
    as_json: AsJson = False,
) -> None:
    """Jump forward. Every deadline on the way takes effect.

    Parameters
    ----------
    duration
        Seconds, or a form like 10m, 1h30m or 7d.
    expire_leases
        Let the leases of open streams run out too, as if their clients had hung.
    settle
        Wait at each timer for subscribers, webhooks and exports to answer.
    timeout
        With --settle, the most seconds of real time to wait in all; 10 by default.
    """
    body = {"seconds": duration, "expireLeases": expire_leases, "settle": settle, "timeoutSeconds": timeout}
    _call("POST", ":advance", as_json, body)


@clock.command
def freeze(*, as_json: AsJson = False) -> None:
    """Stop the clock, so that only `advance` moves it."""
    _call("POST", ":freeze", as_json)


@clock.command
def resume(*, as_json: AsJson = False) -> None:
    """Let the clock run on."""
    _call("POST", ":resume", as_json)


@app.command
def reset(*, project: str | None = None, keep_resources: bool = False) -> None:
    """Go back to the seed file: stored data goes, faults end and the clock is real again.

    Parameters
    ----------
    project
        Reset only this project's resources.
    keep_resources
        Empty the topics and subscriptions that clients have made, and do not delete them.
    """
    body = {"project": project_id(project), "keepResources": keep_resources}
    ControlClient().request("POST", f"{CONTROL}/reset", body)


def _call(verb: str, action: str, as_json: bool, body: object = None) -> None:
    state = ControlClient().request(verb, f"{CONTROL}/clock{action}", body)
    lead = round(state["offsetSeconds"])
    distance = f", {abs(lead):,} s {'ahead of' if lead > 0 else 'behind'} real time" if lead else ""
    unsettled = "; some answers did not come in time" if state.get("settled") is False else ""
    motion = "frozen" if state["frozen"] else "running"
    print_result(state, as_json, f"{state['now']}  {motion}{distance}{unsettled}")
