"""Runs the Protocol Buffers compiler in a process of its own, on a folder that holds only the schema.

So a definition can import no file, and whatever protoc prints or aborts on stays out of the server.
"""

import re
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

from google.protobuf import descriptor_pb2
from google.protobuf.message import DecodeError

from pubsim.pubsub.schemas.definition import Mismatch

TIME_LIMIT_SECONDS = 20

_SOURCE = "pubsim-schema.proto"
# Running grpc_tools.protoc as a module would put Google's well-known files within reach of imports.
_RUN_PROTOC = "import sys; from grpc_tools import protoc; sys.exit(protoc.main(sys.argv))"
_NO_ERROR = re.compile(r"(?:^|: )(?i:warning): |No edition or|No syntax specified")


@lru_cache(maxsize=64)
def compile_text(definition: str) -> tuple[bytes, str]:
    """A FileDescriptorSet, and the full name of its one top-level message."""
    files = _run(definition.encode(), b"")
    [file] = files.file
    if file.syntax == "editions":
        raise Mismatch("only proto2 and proto3 are supported")
    if len(file.message_type) != 1:
        amount = "Too many" if file.message_type else "No"
        raise Mismatch(f"{amount} message types specified in schema definition. Define one at the top level")
    return files.SerializeToString(), f"{file.package}.{file.message_type[0].name}".removeprefix(".")


@lru_cache(maxsize=64)
def check_compiled(descriptor_set: bytes) -> bytes:
    """The same files once protoc has found them sound, each after those that it imports."""
    try:
        given = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file
    except DecodeError:
        raise Mismatch("compiled_bytes is not a FileDescriptorSet") from None
    # The names go in as escaped imports, because on the command line they could pass for options.
    names = dict.fromkeys(file.name if isinstance(file.name, bytes) else file.name.encode() for file in given)
    imports = b"".join(b'import public "%b";' % b"".join(b"\\%03o" % byte for byte in name) for name in names)
    files = _run(b'syntax = "proto3";' + imports, descriptor_set)
    del files.file[-1]
    return files.SerializeToString()


def _run(source: bytes, importable: bytes) -> descriptor_pb2.FileDescriptorSet:
    with tempfile.TemporaryDirectory(prefix="pubsim-") as name:
        folder = Path(name)
        (folder / "sources").mkdir()
        (folder / "sources" / _SOURCE).write_bytes(source)
        (folder / "in.binpb").write_bytes(importable)
        command = [sys.executable, "-P", "-c", _RUN_PROTOC, f"-I{folder / 'sources'}", "--include_imports"]
        command += [f"--descriptor_set_{way}={folder / way}.binpb" for way in ("in", "out")]
        try:
            ended = subprocess.run(
                [*command, _SOURCE], input=b"", capture_output=True, timeout=TIME_LIMIT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Mismatch(f"it did not compile within {TIME_LIMIT_SECONDS} seconds") from None
        if ended.returncode:
            raise Mismatch(_complaint(ended.stderr.decode(errors="replace").replace(name, "")))
        return descriptor_pb2.FileDescriptorSet.FromString((folder / "out.binpb").read_bytes())


def _complaint(output: str) -> str:
    lines = [line.rpartition(f"{_SOURCE}:")[2].strip() for line in output.splitlines()]
    errors = [line for line in lines if line and not _NO_ERROR.search(line)]
    complaint = " ".join(errors[:3]).rstrip(".") or "the compiler gave up on it"
    return f"a schema cannot import files. {complaint}" if 'Import "' in complaint else complaint
