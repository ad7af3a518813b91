"""Seeds with the files that they name, read on the caller's side: the server reads none for a request."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pubsim.core.errors import ApiError
from pubsim.core.text_files import read_text
from pubsim.seed.files.document import Document
from pubsim.seed.files.sources import named_files, seed_files
from pubsim.testing.client.control_client import EmulatorError, to_json


def seed_upload(seeds: Sequence[Mapping[str, Any] | str | os.PathLike[str]]) -> dict[str, object]:
    try:
        paths = seed_files(Path(seed) for seed in seeds if not isinstance(seed, Mapping))
        uploads = [_upload(Document.read(path), path.parent) for path in paths]
        for seed in seeds:
            if isinstance(seed, Mapping):
                uploads.append(_upload(Document("seed", to_json(dict(seed), default=os.fspath)), Path()))
    except ApiError as error:
        raise EmulatorError(error.message) from None
    return {**uploads[0], "others": uploads[1:]}


def _upload(document: Document, folder: Path) -> dict[str, object]:
    files = {file: _encoded(read_text(folder / file)) for file in named_files(document)}
    return {"name": document.name, "content": _encoded(document.text), "files": files}


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
