"""Validation and identity of input and output paths."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from pathlib import Path

from mstrack.io.urls import is_url_like, redact_url

type Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def check_input(path: Path) -> None:
    """Raise ValueError unless `path` is a nonempty regular file."""
    if not path.exists():
        if is_url_like(str(path)):
            raise ValueError(f"{redact_url(str(path))} is not a file: `mstrack live` takes URLs, as rtsp://host/path")
        raise ValueError(f"{path} does not exist: check the path")
    if not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty (0 bytes): was it fully copied?")


def check_outputs(outputs: Sequence[Path], suffixes: Collection[str] | None, inputs: Iterable[Path]) -> None:
    """Raise ValueError for an output that lacks one of `suffixes`, is a directory, is repeated or is an input."""
    for path in outputs:
        if suffixes is not None and path.suffix.lower() not in suffixes:
            raise ValueError(f"cannot tell what to write to {path}: end its name with {', '.join(suffixes)}")
        if path.is_dir():
            raise ValueError(f"the output {path} is a directory: give a file name")
    if duplicates := [path for path, count in Counter(path.resolve() for path in outputs).items() if count > 1]:
        raise ValueError(f"the output {duplicates[0]} is given twice")
    check_inputs_preserved(outputs, inputs)


def check_inputs_preserved(outputs: Iterable[str | Path], inputs: Iterable[Path]) -> None:
    """Raise ValueError if one of `outputs` is the same file as one of `inputs`."""
    existing = {identity: path for path in outputs if (identity := get_file_identity(path))}
    for source in inputs if existing else ():
        if output := existing.get(get_file_identity(source)):
            raise ValueError(f"the output {output} would replace the input {source}: choose another name")


def get_file_identity(path: str | Path) -> tuple[int, ...]:
    """Return the device and inode of `path`, which all names of a file share, or () if it does not exist."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError, ValueError:
        return ()
    return status.st_dev, status.st_ino


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
