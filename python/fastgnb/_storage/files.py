"""Reading and writing JSON, at a path or through a binary file object."""

from __future__ import annotations

import contextlib
import errno
import io
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from typing import IO, Any, NoReturn, TypeVar

import numpy as np

from fastgnb._types import File

MOST_FILE_BYTES = 2**32
# Arrays and lists become text this many values at a time, so that other threads get their turns.
PIECE_VALUES = 2**12
PADDING_BYTES = 2**20
# Windows refuses to replace a file that is being read, and to open one that is being replaced.
BUSY_SECONDS = 2 if os.name == "nt" else 0

_Result = TypeVar("_Result")


def name_of(file: File) -> str:
    name = file if _is_path(file) else getattr(file, "name", None)
    return repr(os.fsdecode(name)) if _is_path(name) else "the file"  # type: ignore[arg-type]


def _is_path(file: object) -> bool:
    return isinstance(file, (str, bytes, os.PathLike))


def check_file(file: File, method: str) -> None:
    if not _is_path(file) and (isinstance(file, io.TextIOBase) or not hasattr(file, method)):
        raise TypeError(f"Expected a path or a binary file object, got {type(file).__name__}.")


def write_json(document: Any, file: Any) -> None:
    """Write a document whose float arrays are still NumPy's, without holding all its text."""
    check_file(file, "write")
    with _replacing(file) if _is_path(file) else contextlib.nullcontext(file) as out:
        n_bytes = 0
        for piece in _pieces(document):
            if (n_bytes := n_bytes + len(piece)) >= MOST_FILE_BYTES:
                raise ValueError(
                    f"A file holds at most {MOST_FILE_BYTES:,} bytes. Pickle the model."
                )
            _write_all(out, piece.encode("ascii"))
        _write_all(out, b"\n")


def _write_all(out: IO[bytes], data: bytes) -> None:
    # A raw file may take only a part, or nothing. Other objects need not say how much they took.
    while (n_written := out.write(data)) and n_written < len(data):
        data = data[n_written:]
    if not n_written and isinstance(out, io.RawIOBase):
        raise BlockingIOError(
            errno.EAGAIN, "The file takes no more data, so the model is incomplete"
        )


def _pieces(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for i, (key, item) in enumerate(value.items()):
            yield f"{', ' if i else '{'}{json.dumps(key)}: "
            yield from _pieces(item)
        yield "}" if value else "{}"
    elif not (isinstance(value, list) or np.ndim(value)) or len(value) == 0:
        yield _text(value)
    elif _has_large_items(value):
        for i, item in enumerate(value):
            yield ", " if i else "["
            yield from _pieces(item)
        yield "]"
    else:
        step = PIECE_VALUES // max(np.size(value[0]), 1)
        for start in range(0, len(value), step):
            yield (", " if start else "[") + _text(value[start : start + step])[1:-1]
        yield "]"


def _has_large_items(values: Any) -> bool:
    if isinstance(values, list):
        # A dict of one key is small: it is how a label is written with its type.
        first = values[0]
        return len(first) > 1 if isinstance(first, dict) else isinstance(first, list | np.ndarray)
    return bool(values[0].size > PIECE_VALUES)


def _text(value: Any) -> str:
    return json.dumps(value, allow_nan=False, default=np.ndarray.tolist)


@contextlib.contextmanager
def _replacing(path: Any) -> Iterator[IO[bytes]]:
    """A draft that takes the file's place once it is complete, with its owner and permissions."""
    target = os.path.realpath(os.fsdecode(path))
    old = os.stat(target) if os.path.exists(target) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(f"Cannot save to {target!r}: it is not a regular file.")
    # Renaming would need only the folder's permission.
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", target)
    folder = os.path.dirname(target)
    # A container may be able to write to nothing in a folder but the file that is mounted there.
    can_replace = old is None or os.access(folder, os.W_OK)
    if not can_replace:
        from tempfile import gettempdir

        folder = gettempdir()
    draft = os.path.join(folder, f".fastgnb-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            can_replace = can_replace and (old is None or _take_over(draft, target, old))
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not (can_replace and _rename(draft, target)):
            _overwrite(draft, target)
    except OSError as error:
        if error.filename == draft:
            error.filename = target
        raise
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def _rename(draft: str, target: str) -> bool:
    """Whether it could be done. A file that is itself a mount cannot be replaced."""
    try:
        _once_free(os.replace, draft, target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        return False
    return True


def _overwrite(draft: str, target: str) -> None:
    """Take the room first, with spaces that JSON ignores, so a full disk leaves the old model."""
    with open(draft, "rb") as new, open(target, "r+b") as file:
        size = os.path.getsize(draft)
        for start in range(file.seek(0, os.SEEK_END), size, PADDING_BYTES):
            file.write(b" " * min(PADDING_BYTES, size - start))
        file.seek(0)
        os.fsync(file.fileno())
        shutil.copyfileobj(new, file)
        file.truncate()
        os.fsync(file.fileno())


def _take_over(draft: str, target: str, old: os.stat_result) -> bool:
    """Give the draft the target's owner and permissions, if this process may."""
    new = os.stat(draft)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except OSError:
            return False
    shutil.copystat(target, draft)
    return True


def _once_free(call: Callable[..., _Result], *arguments: Any) -> _Result:
    """Make a call on a file, waiting a little if the system says that another process has it."""
    deadline = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return call(*arguments)
        time.sleep(0.002)
    return call(*arguments)


def read_json(file: Any) -> Any:
    opened: Any = _once_free(open, file, "rb") if _is_path(file) else contextlib.nullcontext(file)
    with opened as source:
        if _is_path(file) and os.fstat(source.fileno()).st_size > MOST_FILE_BYTES:
            raise _too_large()
        data = bytearray()
        while piece := source.read(2**24):
            data += piece
            if len(data) > MOST_FILE_BYTES:
                raise _too_large()
    text = data.decode("utf-8-sig")
    del data
    return json.loads(
        text, parse_float=_read_float, parse_constant=_refuse, object_pairs_hook=_unique_keys
    )


def _read_float(text: str) -> float:
    """`float` as Python code, so that the compiled parser lets other threads run in between."""
    return float(text)


def _too_large() -> ValueError:
    return ValueError(f"it is larger than the limit of {MOST_FILE_BYTES:,} bytes")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not standard JSON")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return mapping
