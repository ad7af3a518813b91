from pubsim.api.pacing import GATHER_SECONDS, Pacer


def holds(lone_bytes, gathered_bytes, gap_seconds):
    """How many of 1,000 responses are followed by a hold."""
    pacer, now, holding, count = Pacer(), 0.0, False, 0
    for _ in range(1000):
        now += GATHER_SECONDS if holding else gap_seconds
        holding = pacer.should_gather(gathered_bytes if holding else lone_bytes, now)
        count += holding
    return count


def test_a_flood_of_small_responses_is_gathered():
    assert holds(300, 1500, 0.0004) > 900


def test_a_client_that_waits_for_each_message_is_seldom_held():
    assert holds(300, 300, 0.0004) < 35


def test_slow_or_large_responses_are_never_held():
    assert holds(300, 1500, 0.01) == holds(100_000, 500_000, 0.0004) == 0
