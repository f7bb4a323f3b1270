"""The on-disk cache of compiled functions: numba's, with fixes for stale entries and I/O errors."""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from mstrack.jit.target import initialize_runtime

PACKAGE_DIRECTORY = Path(__file__).parent.parent
INLINED_PACKAGES = "jit", "core", "clustering", "segmentation", "tracking"  # these import no others


@functools.cache
def _compute_fingerprint(source: Path) -> bytes:
    """Return a digest of all the code that a function in the file `source` can inline: the lower layers, and itself."""
    return _hash_package() + hashlib.sha256(source.read_bytes()).digest()


@functools.cache
def _hash_package() -> bytes:
    files = sorted(file for name in INLINED_PACKAGES for file in (PACKAGE_DIRECTORY / name).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _TemporaryLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The fallback for a read-only install with no home: a per-user directory in the temporary directory."""

    def get_cache_path(self) -> str:
        if sys.platform == "win32":
            raise PermissionError("cannot verify the permissions of a cache directory on Windows")
        directory = Path(tempfile.gettempdir(), f"mstrack-cache-{os.geteuid()}")
        directory.mkdir(0o700, exist_ok=True)
        status = directory.lstat()
        # Cached code is executed, so no other user may have write access to it.
        if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
            raise PermissionError(f"cache directory {directory} must be accessible only to the current user")
        return str(directory / self.get_suitable_cache_subpath(self._py_file))


class _CacheImplementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _TemporaryLocator)


class _VerifiedCacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Stores each entry with its key, and treats a corrupt or mismatched entry as a cache miss.

    numba writes its index first, and reuses file names. So after a kill, a full disk or a race between two processes,
    the index may point at the code of an older release, or for other types.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._version, self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling can raise anything
            stored_key, data = super().load(key)
            if stored_key == (self._version, self._source_stamp, key):
                return data
        return None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that is keyed on all source files that can be inlined and on the bounds checking mode.

    The constructor raises RuntimeError if no cache directory is writable.
    """

    _impl_class = _CacheImplementation

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _compute_fingerprint(Path(function.__code__.co_filename))
        self._cache_file = _VerifiedCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), numba.config.BOUNDSCHECK

    def load_overload(self, signature: Any, context: Any) -> Any:
        initialize_runtime()  # numba would also import the implementations of all of NumPy, which only compiling needs
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # after a full disk, the next run recompiles
            super().save_overload(signature, data)
