"""Nothing is changed or destroyed by surprise."""

import pytest
from playwright.sync_api import expect

from tests.console.pages import act, button, card, double_click, rows, submit
from tests.support.shop import PROJECT, REGION

PACKING = f"/ui#/{PROJECT}/subscriptions/packing"
REVIEW = f"/ui#/{PROJECT}/subscriptions/review"

pytestmark = pytest.mark.usefixtures("orders")


def settings(shop, name):
    return shop.control("GET", f"{name}:settings")


def test_seek_and_purge_say_first_what_they_drop_and_bring_back(page, shop):
    shop.clock.advance(seconds=86400)
    shop.publish("orders", "a", "b", "c")
    page.goto(PACKING)
    act(page, "Snapshot", "Create", {"Snapshot ID": "before"})
    shop.clock.advance(seconds=700)
    shop.publish("orders", "later")
    dialog = page.get_by_role("dialog")
    button(page, "Seek").click()
    expect(dialog.locator(".notice.bad")).to_contain_text(
        "Drops 3 unacknowledged messages, brings back 0 and keeps 1"
    )
    submit(dialog, "Seek", {"Minutes": "-5"})
    expect(dialog.locator("input:invalid")).to_be_focused()
    dialog.get_by_label("Minutes").fill("20")
    expect(dialog.locator(".notice.info")).to_contain_text("Drops 0")
    assert shop.metric("packing") == 4
    submit(dialog, "Seek", {"Minutes": "10"})
    expect(page.locator(".toast")).to_contain_text("dropped 3 and brought back 0")
    button(page, "Purge").click()
    expect(dialog).to_contain_text("Drops 1 unacknowledged message.")
    submit(dialog, "Purge")
    expect(page.get_by_text("No backlog")).to_be_visible()
    act(page, "Seek", "Seek", {"Seek to": "Snapshot before"})
    expect(page.locator(".toast")).to_contain_text("to snapshot before: dropped 0 and brought back 4")
    expect(rows(page)).to_have_count(4)


def test_a_typed_id_cannot_lead_to_another_resource(page, shop):
    page.goto("/ui")
    button(page, "New topic").click()
    dialog = page.get_by_role("dialog")
    for project, topic in (("..", "new"), ("shop", "../../other/topics/new"), ("shop", ".")):
        submit(dialog, "Create", {"Project": project, "Topic ID": topic})
        expect(dialog.locator("input:invalid")).to_be_focused()
    submit(dialog, "Create", {"Project": "example.com:shop", "Topic ID": "new..%2F"})
    expect(page.get_by_role("heading", name="new..%2F")).to_be_visible()


def test_sending_back_follows_the_search_and_names_its_counts(page, shop):
    shop.publish("dead", *["no dead letter"] * 30)
    shop.publish("orders", "red shoe", "blue shoe", "hat")
    shop.dead_letter("packing")
    page.goto(REVIEW)
    expect(rows(page)).to_have_count(25)
    expect(button(page, "Send dead letters back")).to_be_visible()
    page.get_by_role("searchbox").fill("shoe")
    expect(rows(page)).to_have_count(2)
    button(page, "Send dead letters back").click()
    expect(page.get_by_role("dialog")).to_contain_text("Sends 2 messages back to packing.")
    submit(page.get_by_role("dialog"), "Send back")
    expect(page.locator(".toast")).to_have_text("Sent 2 messages back to packing.")
    assert shop.metric("packing") == 2
    page.get_by_role("searchbox").fill("")
    act(page, "Send dead letters back", "Send back")
    expect(button(page, "Send dead letters back")).to_have_count(0)
    expect(page.locator(".toast")).to_contain_text("Sent 1 message back to packing. Left 30 here")


def test_sending_one_back_shows_its_result_above_the_drawer(page, shop):
    shop.publish("orders", "a", "b")
    shop.dead_letter("packing")
    page.goto(REVIEW)
    rows(page).first.get_by_role("link").click()
    act(page, "Send this one back", "Send back")
    expect(page.locator(".timeline")).to_contain_text("sent back to")
    expect(page.locator(":popover-open")).to_have_text("Sent 1 message back to packing.")
    expect(button(page, "Send this one back")).to_have_count(0)
    assert (shop.metric("packing"), shop.metric("review")) == (1, 1)


@pytest.mark.parametrize(
    ("view", "title", "label"), [("faults", "Active faults", "End"), ("alerts", "Policies", "Delete")]
)
def test_a_double_click_removes_one_row(page, shop, view, title, label):
    for name in "abc":
        shop.control("POST", "faults", {"kind": "duplicate"})
        shop.control("POST", "alerts", {"name": name, "metric": "snapshot/num_messages", "threshold": 1})
    page.set_viewport_size({"width": 1360, "height": 1400})
    page.goto(f"/ui#/{view}")
    expect(page.locator(".loading")).to_have_count(0)
    double_click(
        button(rows(page, title).first, label), between=lambda: expect(rows(page, title)).to_have_count(2)
    )
    button(rows(page, title).last, label).click()
    expect(rows(page, title)).to_have_count(1)
    assert len(*shop.control("GET", view).values()) == 1


def test_cancel_stops_a_held_call_and_a_click_outside_loses_nothing(page, shop):
    page.goto(f"/ui#/{PROJECT}")
    button(page, "New topic").click()
    page.keyboard.type("held")
    page.mouse.click(5, 5)
    expect(page.get_by_label("Topic ID")).to_have_value("held")
    shop.control("POST", "faults", {"kind": "partition"})
    submit(page.get_by_role("dialog"), "Create")
    expect(page.locator("button[aria-busy=true]")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.method == "PUT"):
        button(page, "Cancel").click()
    expect(page.locator(".toast")).to_contain_text("Cancelled")
    shop.control("DELETE", "faults")
    assert shop.control("GET", "resources?id=held")["topics"] == []


def test_editing_changes_only_what_was_edited(page, shop, failing_endpoint):
    name = f"{PROJECT}/subscriptions/hook"
    push = {"pushEndpoint": failing_endpoint, "noWrapper": {}}
    shop.subscription("hook", "orders", "dead", pushConfig=push, expirationPolicy={}, labels={"team": "shop"})
    before = settings(shop, name)
    page.goto(f"/ui#/{name}")
    act(page, "Edit", "Save")
    expect(page.locator(".toast")).to_have_text("Nothing was changed.")
    retries = {"Retry policy": "Retry after a backoff", "Minimum backoff, in seconds": "1.9"}
    act(page, "Edit", "Save", {**retries, "Endpoint URL": f"{failing_endpoint}/new"})
    assert settings(shop, name) == before | {
        "pushConfig": before["pushConfig"] | {"pushEndpoint": f"{failing_endpoint}/new"},
        "retryPolicy": {"minimumBackoff": "1.900s", "maximumBackoff": "600s"},
    }
    for shown in ("Minimum backoff1.9s", "No wrapperYes", "Expiration policyNever expires"):
        expect(card(page, "Settings")).to_contain_text(shown)
    cleared = {"Delivery": "Pull", "Retry policy": "Retry at once", "Dead-letter topic": "", "Labels": ""}
    act(page, "Edit", "Save", cleared)
    after = settings(shop, name)
    assert (after["pushConfig"], after.keys() & {"retryPolicy", "deadLetterPolicy", "labels"}) == ({}, set())

    page.goto(f"/ui#/{PROJECT}/topics/orders")
    act(page, "Edit", "Save", {"Retention, in seconds": "90061"})
    expect(card(page, "Settings")).to_contain_text("1d 1h 1m 1s")


def test_editing_lite(page, shop):
    shop.lite()
    topic, subscription = f"{REGION}/topics/clicks", f"{REGION}/subscriptions/sessions"
    before = settings(shop, topic)
    page.goto(f"/ui#/{topic}")
    act(page, "Edit", "Save", {"Partitions": "3"})
    assert settings(shop, topic) == before | {"partitionConfig": before["partitionConfig"] | {"count": "3"}}
    page.goto(f"/ui#/{subscription}")
    expect(page.get_by_role("heading", level=1)).to_have_text("sessions")
    act(page, "Edit", "Save", {"Deliver": "Immediately"})
    expect(card(page, "Settings")).to_contain_text("DELIVER_IMMEDIATELY")
