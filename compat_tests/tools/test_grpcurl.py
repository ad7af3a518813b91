import json

import pytest

from compat_tests.toolchain import program, run

TOPIC = "projects/shop/topics/orders"
NOT_FOUND_STATUS = 64 + 5


@pytest.fixture
def grpcurl(server, offline):
    def command(*words, request=None, security=("-plaintext",), **options):
        body = [] if request is None else ["-d", json.dumps(request)]
        return run(program("grpcurl"), *security, *body, server.host_port, *words, env=offline, **options)

    return command


def test_reflection_describes_every_service(grpcurl):
    services = grpcurl("list").stdout.split()
    expected = {
        "google.pubsub.v1.Subscriber",
        "google.cloud.pubsublite.v1.AdminService",
        "grpc.health.v1.Health",
    }
    assert expected <= set(services)
    for service in services:
        assert f"{service} is a service" in grpcurl("describe", service).stdout


def test_calls_need_no_proto_files(grpcurl):
    missing = grpcurl(
        "google.pubsub.v1.Publisher/GetTopic", request={"topic": TOPIC}, status=NOT_FOUND_STATUS
    )
    assert "Resource not found" in missing.stderr
    grpcurl("google.pubsub.v1.Publisher/CreateTopic", request={"name": TOPIC})
    published = grpcurl(
        "google.pubsub.v1.Publisher/Publish", request={"topic": TOPIC, "messages": [{"data": "aGk="}]}
    )
    assert len(json.loads(published.stdout)["messageIds"]) == 1


def test_health_over_tls(server, grpcurl, tmp_path):
    certificate = tmp_path / "ca.pem"
    certificate.write_text(server.request("GET", "/_pubsim/v1/ca"))
    checked = grpcurl("grpc.health.v1.Health/Check", security=("-cacert", certificate))
    assert json.loads(checked.stdout) == {"status": "SERVING"}
