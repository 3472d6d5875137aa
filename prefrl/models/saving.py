"""One file form for all that is saved: numpy's .npz, with a JSON outline and never a pickle."""

import contextlib
import hashlib
import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import prefrl.limits as limits
from prefrl.base.errors import InputError
from prefrl.base.files import write_whole

FORMAT = 1
KINDS = {"policy": "prefrl.Policy.load", "reward model": "prefrl.RewardModel.load"}
Loaded = TypeVar("Loaded")
# What zipfile, zlib, numpy and json raise between them. A flipped flag is a RuntimeError.
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def pack(tree: dict[str, Any]) -> bytes:
    """A file's content, from dicts and lists of arrays and plain values."""
    arrays: dict[str, Any] = {}

    def refer(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        arrays[name := f"array{len(arrays)}"] = np.asarray(array)
        return {"$": name}

    outline = json.dumps({"format": FORMAT} | tree, default=refer)
    file = io.BytesIO()
    np.savez_compressed(
        file, allow_pickle=False, outline=np.frombuffer(outline.encode(), np.uint8), **arrays
    )
    return file.getvalue()


def digest(tree: object) -> str:
    """A hash of what `pack` would hold."""

    def content(array: Any) -> object:
        return np.shape(array), hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()

    return hashlib.sha256(json.dumps(tree, default=content).encode()).hexdigest()


def unpack(content: bytes) -> dict[str, Any]:
    """The inverse of `pack`. A damaged file raises one of `DAMAGE`."""
    with np.load(io.BytesIO(content), allow_pickle=False) as saved:
        limits.require_memory(sum(part.file_size for part in saved.zip.infolist()), "Reading it")
        if saved.zip.testzip():  # numpy parses an array's header before its checksum is known
            raise zipfile.BadZipFile

        def fetch(record: dict[str, Any]) -> Any:
            return saved[record["$"]] if isinstance(record.get("$"), str) else record

        tree: dict[str, Any] = json.loads(saved["outline"].tobytes(), object_hook=fetch)
    if tree.pop("format") > FORMAT:
        raise InputError("It was saved by a newer prefrl. Upgrade prefrl to open it.")
    return tree


def save(path: str | os.PathLike[str], kind: str, tree: dict[str, Any]) -> None:
    """Write a `kind` of thing to exactly this path, in place of nothing but another of its kind."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    try:
        if target.exists() and not _may_replace(target, kind):
            raise InputError(
                f"{str(path)!r} is not a saved {kind}, so it is left as it is. Name another file."
            )
        write_whole(target, pack({kind: tree}))
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from None


def _may_replace(file: Path, kind: str) -> bool:
    if not file.is_file():
        return False
    with contextlib.suppress(*DAMAGE):
        return not file.stat().st_size or (
            zipfile.is_zipfile(file) and kind in unpack(file.read_bytes())
        )
    return False


def load(
    path: str | os.PathLike[str], kind: str, build: Callable[[dict[str, Any]], Loaded]
) -> Loaded:
    """Read what `save` wrote."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    try:
        tree = unpack(content)
        for other in KINDS:
            if other != kind and other in tree:
                raise InputError(f"It holds a {other}, not a {kind}. Read it with {KINDS[other]}.")
        return build(tree[kind])
    except InputError as error:
        raise InputError(f"{str(path)!r}: {error}") from None
    except DAMAGE:
        raise InputError(f"{str(path)!r} is not a saved {kind}, or it is damaged.") from None
