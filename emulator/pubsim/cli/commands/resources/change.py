"""`create`, `update`, `delete` and `describe`, which are in `cli/resources/`."""

from pubsim.cli.commands import app

_VERBS = {
    "create": "Create topics, subscriptions, snapshots or schemas, with gcloud's flags.",
    "update": "Change the settings that you name, and no others.",
    "delete": "Delete resources, and say what went with them.",
    "describe": "Show the settings of resources.",
}

for verb, words in _VERBS.items():
    app.command(f"pubsim.cli.resources.verbs:{verb}", name=verb, help=words)
