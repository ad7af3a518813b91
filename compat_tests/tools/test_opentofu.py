import shutil

from compat_tests.toolchain import HERE, TOOLS, installed, program, run

PROJECT = "/v1/projects/shop"
LITE = "/v1/admin/projects/shop/locations"


def test_apply_plan_update_and_destroy(server, offline, tmp_path):
    shutil.copy(HERE / "tools/opentofu/main.tf", tmp_path)
    variables = offline | {"TF_VAR_server": server.url, "TF_CLI_ARGS": "-no-color"}

    def tofu(*arguments):
        run(program("tofu"), *arguments, cwd=tmp_path, env=variables)

    def apply(*settings):
        tofu("apply", "-auto-approve", *settings)
        # Exits with 2 if anything is left to change.
        tofu("plan", "-detailed-exitcode", *settings)

    def get(path):
        return server.request("GET", path)

    tofu("init", "-plugin-dir", installed(TOOLS / "programs/plugins"))
    apply()
    assert get(f"{PROJECT}/subscriptions/packing")["retryPolicy"]["minimumBackoff"] == "5s"
    assert get(f"{PROJECT}/topics/orders:getIamPolicy")["bindings"][0]["role"] == "roles/pubsub.publisher"

    apply("-var=updated=true")
    assert "retryPolicy" not in get(f"{PROJECT}/subscriptions/packing")
    assert len(get(f"{PROJECT}/schemas/order:listRevisions")["schemas"]) == 2
    assert get(f"{LITE}/us-central1-a/topics/events/partitions") == {"partitionCount": "2"}

    tofu("destroy", "-auto-approve", "-var=updated=true")
    lists = [f"{PROJECT}/{kind}" for kind in ("topics", "subscriptions", "schemas")]
    lists += [
        f"{LITE}/us-central1-a/topics",
        f"{LITE}/us-central1-a/subscriptions",
        f"{LITE}/us-central1/reservations",
    ]
    assert [path for path in lists if get(path)] == []
