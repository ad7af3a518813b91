"""The choices that change how the rules behave, and the units of their sizes."""

from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
TIB = 1 << 40


@dataclass(frozen=True, slots=True)
class Settings:
    strict: bool = False
    seed: int | None = None
    max_storage_bytes: int = 2 * GIB
    data_dir: Path | None = None
    buckets_dir: Path | None = None
    tables_file: Path | None = None
    delivery_delay_ms: float = 1
    chaos: bool = False
    enforce_iam: bool = False
    default_caller: str | None = None
    lite_throttling: bool = True
    lite_min_partition_bytes: int = 30 * GIB
