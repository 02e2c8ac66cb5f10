"""Writes that a crash or a full disk cannot leave half done."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then takes the place of `path`. Parquet readers skip its hidden name."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def as_json(value: Any, indent: int | None = 2) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False).encode() + b"\n"


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_bytes(path, as_json(value, indent))
