"""Hidden staging directories for unfinished files. A later process removes those that a killed process leaves."""

import functools
import os
import secrets
import shutil
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
lazy import fcntl

STAGING_PREFIX = ".mstrack-"


@contextmanager
def create_staging_directory(parent: Path) -> Generator[Path]:
    """Yield an empty temporary directory inside `parent`, and remove it when the block exits."""
    parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_directories(parent.resolve(), os.getpid())
    directory = parent / f"{STAGING_PREFIX}{secrets.token_hex(8)}"
    files_directory = directory / "files"
    try:
        directory.mkdir()
        with (directory / "lock").open("wb") as lock:
            with suppress(OSError):  # without lock support, cleanup cannot acquire this lock either
                _acquire_lock(lock)
            files_directory.mkdir()  # after locking, because cleanup finds directories by this name
            try:
                yield files_directory
            finally:
                shutil.rmtree(
                    files_directory, ignore_errors=True
                )  # slow; if interrupted, cleanup still finds the lock file
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@functools.cache
def _remove_stale_directories(parent: Path, process_id: int) -> None:
    """Remove unlocked staging directories. Cached by `process_id`, so that n writes do not list `parent` n times."""
    for files_directory in list(parent.glob(f"{STAGING_PREFIX}*/files")):
        with suppress(OSError):
            with files_directory.with_name("lock").open("rb+") as lock:
                _acquire_lock(lock)
            if sys.platform == "win32":
                files_directory.with_name("lock").unlink()  # fails while its process has it open
            shutil.rmtree(files_directory.parent)


def _acquire_lock(lock: BinaryIO) -> None:
    """Lock `lock` until it is closed or the process exits. Raise OSError if it is already locked."""
    if sys.platform != "win32":
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
