"""A disk cache for kernels that cannot go stale.

Numba's own watches only the kernel's file, and ignores compile options. Its signatures also share
one index, in which two processes that compile at once can swap their entries.
"""

import contextlib
import functools
import hashlib
import re
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from pgm([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@functools.cache
def stamped(cache: type) -> type:
    """One of Numba's cache classes, for the CPU or a GPU, made safe from both faults."""

    class Stamped(cache):  # type: ignore[misc]
        """One file for each signature, named after all the source that a kernel can call."""

        def load_overload(self, signature: Any, context: Any) -> Any:
            self._open(signature)
            try:
                return super().load_overload(signature, context)
            except Exception:  # a damaged file is a miss
                with contextlib.suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            self._open(signature)
            with contextlib.suppress(OSError):  # a full disk costs only the next start's time
                super().save_overload(signature, compiled)
                for old in Path(self._cache_path).glob(f"{self._name_of_kernel()}-*.nb[ic]"):
                    if self._stamp() not in old.name:
                        old.unlink()

        def _name_of_kernel(self) -> str:
            return f"{self._py_func.__module__}.{self._py_func.__name__}"

        def _stamp(self) -> str:
            return source_digest(Path(self._py_func.__code__.co_filename))

        def _open(self, signature: Any) -> None:
            settings = tuple(signature), self._impl.filename_base, numba.config.BOUNDSCHECK
            name = f"{self._name_of_kernel()}-{self._stamp()}-{_digest(repr(settings).encode())}"
            self._cache_file = IndexDataCacheFile(self._cache_path, name, self._stamp())

    return Stamped


@functools.cache
def source_digest(file: Path) -> str:
    """Changes with this file, and with any of pgm's that it imports, however indirectly."""
    digests, waiting = {}, [file]
    while waiting:
        if (each := waiting.pop()) not in digests:
            digests[each], needed = _read(each)
            waiting += needed
    return _digest("".join(sorted(digests.values())).encode())


@functools.cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's own digest, and the files that its kernels may call into."""
    source = file.read_bytes()
    needed = list(file.parent.glob("*.py")) if b"\n@generic" in source else []
    for module, names in _IMPORT.findall(source):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        if not path.is_dir():
            needed.append(path.with_suffix(".py"))
            continue
        parts = ["__init__"] * bool(module) + re.findall(r"\w+", names.decode())  # not pgm's own
        needed += filter(Path.is_file, (path / f"{part}.py" for part in parts))
    return _digest(source), needed


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
