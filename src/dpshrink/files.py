"""Writing a file so that readers see all of it or none."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffixes. If the block succeeds, it replaces `path`, or is sent down it."""
    path = Path(path)
    check_writable(path)
    if is_stream(path):
        with TemporaryDirectory() as folder:
            yield (scratch := Path(folder, path.name))
            with scratch.open("rb") as source, path.open("ab") as stream:
                shutil.copyfileobj(source, stream)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_writable(path: Path) -> None:
    """Replacing a file needs only the right to write in its folder, so the file's own protection is checked here."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file")
    if path.exists() and not (os.access(path, os.W_OK) and "w" in stat.filemode(path.stat().st_mode)):
        raise PermissionError(f"{path} is read-only; choose another name, or make it writable")
    if not is_stream(path):
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise PermissionError(f"{path} cannot be written: {folder} is not a folder that you may write in")


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or the standard output under any name."""
    return path.exists() and (not path.is_file() or is_standard_output(path))


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except (OSError, ValueError, AttributeError):  # there is no such file, or the output is captured, closed or absent
        return False
