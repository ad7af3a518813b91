import pytest
from hypothesis import settings

from tests.support import Api

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def api():
    return Api()


@pytest.fixture
def topic(api):
    return api.topic()


@pytest.fixture
def subscription(api, topic):
    return api.subscription(topic)
