"""The files of a checkpoint folder, and its lock.

`checkpoint.json` is the manifest, and renaming it into place is the commit. `layers-A-B.SUFFIX` is
a *run*: the states at depths A to B, as one set. The suffix is `keys`; or `bits` beside
`layout.bits`, `r-bits` beside `ranks.r-bits`, `b-keys` beside `base.b-keys`, or `c-keys`, `i-keys`
or `s-keys` beside the symmetries in `conjugation`, `inversion` or `subgroup` with that suffix.
`stored.keys` has the stored layers before the newest, in order, and later bytes are ignored. All
hold 32-bit integers, and a set's checksum is its CRC-32.

The manifest has `kind`, `version`, `contents`, and `sha256`: the digest of `contents` as ASCII JSON
with sorted keys and no spaces. `contents` has:

- `graph` and `starts`, the SHA-256 of the generators and central state, and of the packing and
  start keys;
- `key_format`, `words` and `title`;
- `states`: the last commit, and across hosts the one before;
- `undecided`, if "auto" was still weighing a bitmap;
- `rejected`, with a `reason` and the last `state`, if it is unusable.

A state has `layer_sizes`, `completed`, `runs` (`[A, B, keys, checksum]`, oldest first), `stored`
(`[depth, checksum]`), and perhaps `layer_classes`. Under the name of the file beside its runs, such
as `layout`, it has the CRC-32 of that file's arrays in the order of their names.

Hosts that share a bitmap also have `shard`, with `host`, `hosts` and `set`: 12 hexadecimal digits
that are the same for all shards of a commit. Their files are `layout-set-SET.bits` and
`layers-A-B-set-SET.bits`, which hold only that host's blocks. The sizes, the keys of a run, and
`stored.keys` are those of all hosts.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cayley_pallas.errors import CheckpointError, FileError, damaged_checkpoint
from cayley_pallas.methods.table import METHODS, writer_of
from cayley_pallas.runtime import disk, locks
from cayley_pallas.runtime.file_io import (
    failure_to_read,
    failure_to_write,
    reading,
    sync_folder,
    write_text,
    writing,
)
from cayley_pallas.sets.keys.files import write_keys

CHECKPOINT_FORMAT, _WITH_SHARDS = 5, 3  # Each checkpoint has the earliest that can hold it.
MANIFEST = "checkpoint.json"
STORED = "stored.keys"
_KIND = "cayley-pallas checkpoint"
_RUN, _SET = re.compile(r"layers-\d+-\d+"), re.compile(r"-set-[0-9a-f]{12}$")
_HOST = re.compile(r"host-(0|[1-9][0-9]{0,5})")
_LOCK = "checkpoint.lock"
_UNFINISHED = re.compile(r"\.(.*)\.[0-9a-f]{12}\.partial")


class Shard(NamedTuple):
    """Which of its hosts has written a state, if each holds only a part of the position."""

    host: int
    hosts: int
    set: str  # It is drawn as a search starts or resumes, so that no other's shards are mixed in.


class State(NamedTuple):
    """One commit."""

    layer_sizes: list[int]  # in states
    completed: bool
    runs: list[list[int]]  # Each `Segment`: first depth, last depth, keys, checksum.
    stored: list[list[int]]  # depth, checksum
    shared: dict[str, int]  # the checksum of each of the method's shared files
    shard: Shard | None = None
    layer_classes: list[int] | None = None  # if the runs hold classes

    @property
    def generation(self) -> int:
        return len(self.layer_sizes) + self.completed

    @property
    def method(self) -> str:
        return writer_of(self.shared)

    @property
    def key_counts(self) -> list[int]:
        """Of each layer, as a run."""
        return self.layer_classes or self.layer_sizes

    @property
    def file_names(self) -> set[str]:
        """Of those that it needs, but for the stored layers."""
        stems = [*(run_stem(first, last) for first, last, *_ in self.runs), *self.shared]
        return {file_name(stem, self.method, self.shard) for stem in stems}

    def record(self) -> dict[str, Any]:
        fields = self._asdict()
        shard, classes = fields.pop("shard"), fields.pop("layer_classes")
        fields |= {"layer_classes": classes} if classes else {}
        return fields.pop("shared") | fields | ({"shard": shard._asdict()} if shard else {})


NOTHING = State([], False, [], [], {})


def state_from(record: dict[str, Any]) -> State:
    shared = {name: record[name] for name in METHODS[writer_of(record)].shared}
    shard = Shard(**record["shard"]) if "shard" in record else None
    if shard and not (0 <= shard.host < shard.hosts < 10**6 and _SET.match(f"-set-{shard.set}")):
        raise ValueError("it is no shard")
    classes = record["layer_classes"] if METHODS[writer_of(record)].has_classes else None
    if classes is not None and len(classes) != len(record["layer_sizes"]):
        raise ValueError("it lacks the classes of some layer")
    return State._make([*(record[name] for name in State._fields[:-3]), shared, shard, classes])


def run_stem(first_depth: int, last_depth: int) -> str:
    return f"layers-{first_depth}-{last_depth}"


def file_name(stem: str, method: str, shard: Shard | None) -> str:
    return f"{stem}{f'-set-{shard.set}' if shard else ''}.{METHODS[method].suffix}"


def host_folder(root: Path, host: int) -> Path:
    return root / f"host-{host}"


def host_folders(root: Path) -> dict[int, Path]:
    """Those that are there."""
    with failure_to_read(root):
        found = [match for name in os.listdir(root) if (match := _HOST.fullmatch(name))]
    hosts = sorted(int(match[1]) for match in found if (root / match[0]).is_dir())
    return {host: host_folder(root, host) for host in hosts}


def _is_a_methods(name: str) -> bool:
    stem, _, suffix = name.partition(".")
    stem = _SET.sub("", stem)
    return any(
        suffix == method.suffix and (stem in method.shared or _RUN.fullmatch(stem))
        for method in METHODS.values()
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder, and holds it. The system lets go when the process ends, however."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):  # Otherwise we can only read, which needs no lock.
                held.enter_context(locks.locked(folder / _LOCK, keep_file=True, blocking=False))
        except TimeoutError:
            message = f"the checkpoint in {folder} is in use by another search"
            raise CheckpointError(message) from None
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise FileError(f"cannot keep a checkpoint in {folder}: {cause}") from error
        yield


def digest(data: Any) -> str:
    return hashlib.sha256(
        json.dumps(data, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest's contents, or None if the folder holds no checkpoint."""
    if not os.path.lexists(folder / MANIFEST):
        if any(name == STORED or _is_a_methods(name) for name in os.listdir(folder)):
            raise damaged_checkpoint(folder, f"{MANIFEST} is missing")
        return None
    with reading(folder / MANIFEST) as file:
        text = file.read()
    try:
        manifest = json.loads(text)
        kind, version, contents = manifest["kind"], manifest["version"], manifest["contents"]
        whole = kind == _KIND and manifest["sha256"] == digest(contents)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged_checkpoint(folder, f"{MANIFEST} is not a manifest of ours") from None
    if kind == _KIND and version not in range(1, CHECKPOINT_FORMAT + 1):
        raise CheckpointError(
            f"the checkpoint in {folder} has format {version!r:.20}, and this version of "
            f"cayley-pallas reads up to format {CHECKPOINT_FORMAT}"
        )
    if not whole:
        raise damaged_checkpoint(folder, f"{MANIFEST} does not match its checksum")
    if version != (needed := _version_of(contents)):
        raise damaged_checkpoint(
            folder, f"it has format {version}, but the contents of format {needed}"
        )
    return contents


def _version_of(contents: Any) -> int:
    states = contents.get("states") if isinstance(contents, dict) else None
    states = [s for s in states if isinstance(s, dict)] if isinstance(states, list) else []
    if any("shard" in state for state in states):
        return _WITH_SHARDS
    return max([1, *(METHODS[writer_of(state)].checkpoint_format for state in states)])


def write_manifest(folder: Path, contents: dict[str, Any]) -> None:
    """The commit itself: what it names is on disk before, and it is on disk afterwards."""
    sync_folder(folder)
    manifest = {"kind": _KIND, "version": _version_of(contents), "sha256": digest(contents)}
    write_text(folder / MANIFEST, json.dumps({**manifest, "contents": contents}))
    sync_folder(folder)


def remove_all_but(folder: Path, runs: Collection[str]) -> None:
    """Removes old runs, and what a killed process was writing. Other files are not ours."""
    with suppress(OSError):
        for name in os.listdir(folder):
            meant = unfinished[1] if (unfinished := _UNFINISHED.fullmatch(name)) else name
            if (_is_a_methods(meant) and name not in runs) or (unfinished and meant == MANIFEST):
                os.unlink(folder / name)


def remove_checkpoint(folder: Path, identity: dict[str, Any]) -> None:
    """One that a later commit has outdated. Wherever it is cut short, nothing looks damaged."""
    with suppress(OSError):
        write_manifest(folder, {**identity, "states": []})
        remove_all_but(folder, ())
        for name in STORED, MANIFEST:
            (folder / name).unlink(missing_ok=True)
        if _HOST.fullmatch(folder.name):
            (folder / _LOCK).unlink()
            folder.rmdir()


def copy_stored(source: Path, folder: Path) -> None:
    with reading(source / STORED) as old, writing(folder / STORED) as new:
        shutil.copyfileobj(old, new)


def check_room(folder: Path, size: int) -> None:
    with failure_to_write(folder):
        ours = [
            path for path in folder.iterdir() if path.name == STORED or _is_a_methods(path.name)
        ]
        disk.check_room(folder, size, sum(path.stat().st_size for path in ours))


def write_stored(folder: Path, offset: int, layers: Iterable[Iterable[np.ndarray]]) -> list[int]:
    """Adds layers to the stored ones, which end at `offset`. Returns their checksums."""
    try:
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        with open(os.open(folder / STORED, flags, 0o666), "r+b") as file:
            file.seek(offset)
            checksums = [write_keys(file, parts) for parts in layers]
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise FileError(f"cannot write {folder / STORED}: {error.strerror or error}") from error
    return checksums
