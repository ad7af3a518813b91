from tests.support import texts


def test_unacked_message_returns_after_its_deadline_with_a_new_ack_id(api):
    topic = api.topic()
    subscription = api.subscription(topic, ack_deadline_seconds=600)
    api.publish(topic, "a", "b")
    first, second = api.pull(subscription)
    api.ack(subscription, second)
    api.advance(599.999)
    assert api.pull(subscription) == []
    api.advance(0.001)
    again = api.pull(subscription)
    assert texts(again) == ["a"]
    assert again[0].ack_id != first.ack_id
    assert again[0].message == first.message
