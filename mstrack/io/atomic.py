"""Atomic file writes, and write errors that name the user's output path."""

import errno
import itertools
import os
import re
import shutil
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mstrack.io.staging import STAGING_PREFIX, create_staging_directory

_DISK_FULL_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_SHORT_WRITE = re.compile(r"\d+ requested and \d+ written")  # NumPy's only report of a full disk


def find_unused_path(path: Path, tag: str) -> Path:
    """Return `path` if it does not exist, or else the first unused `STEM.{tag}N.SUFFIX`."""
    candidates = itertools.chain(
        [path], (path.with_stem(f"{path.stem}.{tag}{number}") for number in itertools.count(1))
    )
    return next(candidate for candidate in candidates if not candidate.exists())


def back_up_file(path: Path) -> Path | None:
    """Create the parent of `path`, and rename a nonempty file at `path`. Return its new path, if there was one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(find_unused_path(path, "earlier")) if path.is_file() and path.stat().st_size else None


class WriteError(OSError):
    """A write failure whose `strerror` is the complete message for the user."""

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def translate_write_errors(targets: Sequence[Path]) -> Generator[None]:
    """Raise write failures as a WriteError that names `targets`, instead of a staged file or no file."""
    try:
        yield
    except OSError as error:
        error_number = errno.ENOSPC if _SHORT_WRITE.fullmatch(str(error)) else error.errno or 0
        if (
            isinstance(error, WriteError)
            or not targets
            or not (error_number in _DISK_FULL_ERRNOS or STAGING_PREFIX in str(error.filename))
        ):
            raise
        names = " and ".join(map(str, targets))
        advice = "Free some space" if error_number in _DISK_FULL_ERRNOS else "Check its directory"
        raise WriteError(
            error_number, f"cannot write {names}: {os.strerror(error_number)}. {advice}, or write elsewhere"
        ) from error


@dataclass
class StagedFile:
    """A file that is written at a temporary `path`, and then renamed to `target`."""

    target: Path
    path: Path

    def mark_partial(self) -> None:
        """Mark the file as partial: if `target` exists, change it to an unused path so that it is not replaced."""
        self.target = find_unused_path(self.target, "partial")


@contextmanager
def write_atomically(targets: Iterable[Path], *, part_of: Path | None = None) -> Generator[list[StagedFile]]:
    """Yield a staged file for each of `targets`, for the block to create. They replace the targets if it succeeds.

    If `targets` are internal metadata, `part_of` is the user's output, which errors name instead.
    """
    targets = list(targets)
    with translate_write_errors([part_of] if part_of else targets), ExitStack() as stack:
        staged_files = [StagedFile(target, _enter_staging_directory(target, stack) / target.name) for target in targets]
        try:
            yield staged_files
        except ValueError as error:
            for staged in staged_files:
                if str(staged.path) in str(error):
                    raise ValueError(str(error).replace(str(staged.path), str(staged.target))) from error
            raise
        for staged in staged_files:
            with staged.path.open("rb+") as file:
                os.fsync(file.fileno())
        for staged in staged_files:
            if staged.target.exists():
                shutil.copymode(staged.target, staged.path)
            staged.path.replace(staged.target.resolve())


def _enter_staging_directory(target: Path, stack: ExitStack) -> Path:
    try:
        return stack.enter_context(create_staging_directory(target.resolve().parent))
    except OSError as error:
        if error.errno in _DISK_FULL_ERRNOS:
            raise
        raise ValueError(f"cannot write {target}: {error.strerror}") from None
