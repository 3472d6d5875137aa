"""Writing files. prefrl replaces or deletes only what it wrote, once the new file is whole."""

import contextlib
import hashlib
import json
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from prefrl.base.errors import InputError

MANIFEST = ".prefrl-files.json"  # the name and hash of each file that prefrl put in a folder


def write_whole(path: Path, content: bytes) -> None:
    """Write a file, which after any failure is either whole or as it was."""
    draft = path.with_name(f".prefrl-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def output_folder(folder: Path, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` if the block succeeds.

    They take the place of the files that prefrl last put there, except any that have been edited
    since or are among the paths in `inputs`. Such a file in the way refuses the whole output.
    """
    spared = {os.path.realpath(path) for path in inputs if isinstance(path, str | os.PathLike)}
    try:
        _require_room(folder, {"index.html": ""}, _replaceable(folder, spared))  # before the work
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".prefrl-", dir=folder) as scratch:
            yield Path(scratch)
            _publish(Path(scratch), folder, _replaceable(folder, spared))
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {str(folder)!r}: {error.strerror}."
        ) from error


def _publish(scratch: Path, folder: Path, old: dict[str, str]) -> None:
    new = {file.name: _hash(file) for file in scratch.iterdir()}
    _require_room(folder, new, old)
    # A user's own file that happens to be the same stays the user's.
    new = {name: new[name] for name in new if name in old or not (folder / name).exists()}
    # Both versions are on record during the move, so that a crash leaves no file unknown.
    write_whole(folder / MANIFEST, json.dumps([*old.items(), *new.items()]).encode())
    for name in new:
        (scratch / name).replace(folder / name)
    for name in old.keys() - new.keys():
        (folder / name).unlink()
    write_whole(folder / MANIFEST, json.dumps([*new.items()]).encode())


def _replaceable(folder: Path, spared: set[str]) -> dict[str, str]:
    """The hash of each file that is still as prefrl wrote it."""
    if not (manifest := folder / MANIFEST).exists():
        return {}
    try:
        listed = {(name, digest) for name, digest in json.loads(manifest.read_bytes())}
    except (ValueError, TypeError):
        raise InputError(f"{str(manifest)!r} is damaged. Name another folder.") from None
    names = {name for name, _ in listed}
    return {
        file.name: digest
        for file in folder.iterdir()
        if file.name in names
        and os.path.realpath(file) not in spared
        and (file.name, digest := _hash(file)) in listed
    }


def _require_room(folder: Path, new: dict[str, str], old: dict[str, str]) -> None:
    for name in sorted(new.keys() - old.keys()):
        file = folder / name
        if os.path.lexists(file) and _hash(file) != new[name]:
            raise InputError(
                f"{str(file)!r} is in the way: prefrl did not write it, it has been edited since, "
                "or this command reads it. Nothing is changed. Move it, or name another folder."
            )


def _hash(file: Path) -> str:
    if file.is_symlink() or not file.is_file():
        return "not a plain file"
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
