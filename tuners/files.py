"""Writing a file whole or not at all, and never over a study or its definition."""

import os
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tuners.errors import TunerError

SQLITE_HEADER = b"SQLite format 3\0"
LONGEST_DEFINITION = 2**20  # bytes


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` once the block has succeeded.

    The draft has the same name, from which a library may tell the format. A link is followed, and
    a file that is replaced keeps its permissions.
    """
    path = Path(path)
    with _explaining(path):
        check_outputs(path)
        target = Path(os.path.realpath(path))
        if _is_stream(path):
            yield path
            return
        # Beside the target, since a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(prefix=".tuners-", dir=target.parent) as folder:
            yield (draft := Path(folder, path.name))
            _sync(draft, os.O_RDWR)
            if target.exists():
                _copy_permissions(target, draft)
            draft.replace(target)
        with suppress(OSError):  # not every system can sync a folder
            _sync(target.parent, os.O_RDONLY)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path` with `text`, in UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def check_outputs(*outputs: Path | None, source: Path | None = None) -> None:
    """Refuse `outputs` that cannot or must not be written, before the work that fills them.

    None stands for an output that was not asked for. `source` is a file that the work reads.
    """
    taken = {os.path.realpath(source)} if source else set()
    for path in filter(None, outputs):
        target = os.path.realpath(path)
        if target in taken:
            raise TunerError(f"Cannot write {path}, which is named twice. Name a new file.")
        taken.add(target)
        if path.is_dir() or not path.parent.is_dir():
            raise TunerError(f"Cannot write {path}; name a file in an existing folder.")
        if path.is_file() and (kind := _irreplaceable(path)):
            raise TunerError(f"{path} is {kind}; write the output somewhere else.")
        if not _is_stream(path) and not os.access(Path(target).parent, os.W_OK):
            raise TunerError(f"Cannot write {path}; name a file in a folder that you may write to.")


@contextmanager
def _explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a `TunerError`."""
    try:
        yield
    except OSError as error:
        raise TunerError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, has nothing to lose and cannot be replaced."""
    return path.exists() and not path.resolve().is_file()


def _irreplaceable(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(LONGEST_DEFINITION)
    if start.startswith(SQLITE_HEADER):
        return "a database"
    # The ending covers a definition that is half edited, and so cannot be read.
    if path.resolve().suffix.lower() == ".toml" or _defines_a_study(start):
        return "a study's definition"
    return None if os.access(path, os.W_OK) else "read-only"  # which a rename would not heed


def _defines_a_study(content: bytes) -> bool:
    try:
        return "parameters" in map(str.lower, tomllib.loads(content.decode("utf-8-sig")))
    except (ValueError, RecursionError):
        return False


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # some file systems have none, and only a member may choose a group
        shutil.copymode(old, new)
        if os.name == "posix":
            os.chown(new, -1, old.stat().st_gid)


def _sync(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
