"""OpenTofu with Google's provider: against the server, and as the source of an import."""

import json
import re
import shutil
import sys

import pytest

from compat_tests.toolchain import HERE, TOOLS, installed, program, run

PROJECT = "/v1/projects/shop"
LITE = "/v1/admin/projects/shop/locations"
GUIDE = (HERE.parent / "docs/guides/terraform.md").read_text()


@pytest.fixture
def shell(server, offline, tmp_path):
    """Runs a command in a copy of a configuration, with the provider set up as the docs say."""
    set_up = re.search(r"```sh\n(export GOOGLE_.*?)terraform ", GUIDE, re.DOTALL)[1]
    variables = offline | {"TF_VAR_server": server.url, "TF_CLI_ARGS": "-no-color"}
    commands = (
        f'terraform() {{ "{program("tofu")}" "$@"; }}; pubsim() {{ "{sys.executable}" -m pubsim "$@"; }}'
    )
    start = f"set -eo pipefail; {commands}\n{set_up.replace('http://localhost:8085', server.url)}"

    def command(line):
        return run("bash", "-c", start + line, cwd=tmp_path, env=variables)

    def init(folder):
        shutil.copytree(HERE / "tools/opentofu" / folder, tmp_path, dirs_exist_ok=True)
        command(f"terraform init -plugin-dir '{installed(TOOLS / 'programs/plugins')}'")
        return command

    return init


def resources(server):
    return server.request("GET", "/_pubsim/v1/seed:export")


def test_apply_plan_update_and_destroy(server, shell):
    command = shell("every_setting")

    def apply(settings=""):
        # The plan exits with 2 if anything is left to change.
        command(f"terraform apply -auto-approve {settings}; terraform plan -detailed-exitcode {settings}")

    def get(path):
        return server.request("GET", path)

    apply()
    assert get(f"{PROJECT}/subscriptions/packing")["retryPolicy"]["minimumBackoff"] == "5s"
    assert get(f"{PROJECT}/topics/orders:getIamPolicy")["bindings"][0]["role"] == "roles/pubsub.publisher"

    apply("-var=updated=true")
    assert "retryPolicy" not in get(f"{PROJECT}/subscriptions/packing")
    assert len(get(f"{PROJECT}/schemas/order:listRevisions")["schemas"]) == 2
    assert get(f"{LITE}/us-central1-a/topics/events/partitions") == {"partitionCount": "2"}

    command("terraform destroy -auto-approve -var=updated=true")
    assert resources(server) == {"projects": {}}


def test_a_plan_and_a_state_import_to_what_applying_makes(server, shell, tmp_path):
    command = shell("shop")
    documented = re.search(r"```sh\n(terraform plan.*?)```", GUIDE, re.DOTALL)[1]
    assert "terraform_data" in command(documented).stderr
    command("terraform apply plan")
    applied = resources(server)
    push = applied["projects"]["webshop"]["topics"]["orders"]["subscriptions"]["mail"]["pushConfig"]
    push["pushEndpoint"] = "http://localhost:1/mail"
    for shown in ("plan", ""):
        rule = "http://127.0.0.1:1/production=http://localhost:1/mail"
        imported = command(f"terraform show -json {shown} | pubsim import - --push {rule}")
        assert "s3cr3t" not in imported.stdout + imported.stderr
        (tmp_path / "seed.yaml").write_text(imported.stdout)
        server.reset()
        server.seed(tmp_path / "seed.yaml")
        assert resources(server) == applied


def test_a_plan_of_a_pipeline_and_what_it_does_not_show(server, shell):
    rules = "--push resizer=http://localhost:1 --push 'https://count*=http://localhost:2'"
    command = shell("pipeline")
    imported = command(
        f"terraform plan -out plan >&2; terraform show -json plan | pubsim import - --json {rules}"
    )
    seed = json.loads(imported.stdout)
    server.seed(seed)
    project = seed["projects"]["webshop"]
    topics = {name: topic.get("subscriptions", {}) for name, topic in project["topics"].items()}
    assert {name: sorted(subscriptions) for name, subscriptions in topics.items()} == {
        "red": ["eventarc-unmatched", "news", "random-letters", "to-service"],
        "blue": ["sport", "warehouse"],
        "shard-0": [],
        "shard-1": [],
    }
    assert topics["red"]["to-service"]["pushConfig"] == {"pushEndpoint": "http://localhost:1"}
    assert topics["blue"]["warehouse"]["bigqueryConfig"] == {"table": "webshop.sales.orders"}
    assert project["tables"] == {"sales.orders": {"fields": [{"name": "data", "type": "STRING"}]}}
    assert project["buckets"]["uploads"]["notifications"][0]["topic"] == "projects/webshop/topics/red"
    assert {
        name: (each.get("bucket") or each["topic"], each["url"]) for name, each in project["triggers"].items()
    } == {
        "counter": ("projects/webshop/topics/blue", "http://localhost:2"),
        "upload": ("uploads", "http://localhost:1/resize"),
    }
    number = server.request("GET", "/v1/projects/webshop")["projectNumber"]
    assert project["iam"] == {
        "projects/webshop/roles/clerk": ["serviceAccount:runner@webshop.iam.gserviceaccount.com"],
        "roles/bigquery.dataEditor": [
            f"serviceAccount:service-{number}@gcp-sa-pubsub.iam.gserviceaccount.com"
        ],
    }
    for named in (
        'by_local["blue"]',
        'in_local["blue"]',
        'by_template["re"]',
        "by_arithmetic[1]",
        "topic.random",
        "random_letters",
    ):
        assert re.search(rf"^pubsim: \S*{re.escape(named)} .*is left out", imported.stderr, re.MULTILINE)
