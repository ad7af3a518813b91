"""Variables as each shell reads them. A value stays text, whatever it holds."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Literal

Format = Literal["sh", "fish", "powershell", "dotenv", "json"]

_PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)


def _assignment(name: str, value: str, shell: Format) -> str:
    if shell == "sh":
        return f"export {name}={shlex.quote(value)}"
    if shell == "fish":
        escaped = re.sub(r"[\\']", r"\\\g<0>", value)
        return f"set -gx {name} '{escaped}';"
    if shell == "powershell":
        # PowerShell ends a string at a typographic quote too.
        escaped = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value)
        return f"$env:{name} = '{escaped}'"
    # dotenv is bare where possible: `docker run --env-file` takes quotes for part of the value.
    if _PLAIN.fullmatch(value):
        return f"{name}={value}"
    if "'" not in value and "\\\\" not in value:
        return f"{name}='{value}'"
    return f"{name}={json.dumps(value, ensure_ascii=False)}"


def format_variables(variables: Mapping[str, str], shell: Format) -> str:
    if shell == "json":
        return json.dumps(variables, indent=2)
    return "\n".join(_assignment(name, value, shell) for name, value in variables.items())
