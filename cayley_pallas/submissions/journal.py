"""The write-ahead log of a submission: attempts that are safe on disk, but not yet merged into it.

Whoever changes a journal must hold its submission's lock.

After the line `cayley-pallas journal 1`, each has the CRC-32 of a JSON object as 8 lower-case
hexadecimal digits, a space, and the object: `id`, `fingerprint`, the `length` of the puzzle's best
path, the `moves` of a better one, and `replaces`, the first 16 digits of the SHA-256 of the path
that it beat, joined by dots. The last three are null where there is no such path. A line is written
with its line break in front, and one that was cut short is skipped.
"""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cayley_pallas.errors import InputError
from cayley_pallas.files.container import damage_reported
from cayley_pallas.runtime.file_io import (
    AnyPath,
    as_path,
    failure_to_read,
    failure_to_write,
    real_path,
    sync_folder,
    writing,
)

JOURNAL_FORMAT = 1
_TITLE = b"cayley-pallas journal "
_HEADER = b"%s%d" % (_TITLE, JOURNAL_FORMAT)
_ANY_HEADER = re.compile(re.escape(_TITLE) + rb"([1-9][0-9]{0,8})")
_LINE_START = re.compile(rb'(?=[0-9a-f]{8} \{")')


class JournalLine(NamedTuple):
    id: str
    fingerprint: str
    length: int | None  # Of the puzzle's best path afterwards.
    moves: list[str] | None  # Only if they were better than what there was.
    replaces: str | None  # The `digest` of what there was.


@dataclass(frozen=True)
class Journal:
    attempts: list[JournalLine]
    damaged_lines: list[int]  # Also those cut short, which damage can make any line look like.

    def damage(self) -> str:
        return f"line {self.damaged_lines[0]}, which is damaged or cut short"


def digest(moves: Sequence[str]) -> str:
    return hashlib.sha256(".".join(moves).encode()).hexdigest()[:16]


def true_name(submission: AnyPath) -> Path:
    """Follows a link, so that all names of a submission lead to the same files beside it."""
    path = as_path(submission)
    return real_path(path) if os.path.islink(path) else path


def journal_of(submission: AnyPath) -> Path:
    return Path(f"{true_name(submission)}.journal")


def read_journal(path: Path) -> Journal:
    """A journal that is not there is empty: a running command may have just merged it."""
    journal = Journal([], [])
    with failure_to_read(path):
        try:
            lines = [line.strip() for line in path.read_bytes().split(b"\n")]
        except FileNotFoundError:
            return journal
    if lines[0] != _HEADER and (match := _ANY_HEADER.fullmatch(lines[0])):
        raise InputError(
            f"{path} is a journal in format version {int(match[1])}, but this release reads "
            f"version {JOURNAL_FORMAT}; upgrade cayley-pallas, or mend its first line"
        )
    for number, line in enumerate(lines, 1):
        parts = [line]
        if not _is_whole(line) and line not in (b"", _HEADER):
            journal.damaged_lines.append(number)
            # A damaged line break joins two lines, which may both be whole.
            parts = [part[: part.rfind(b"}") + 1] for part in _LINE_START.split(line)]
        with damage_reported(path):
            texts = (part.partition(b" ")[2] for part in parts if _is_whole(part))
            journal.attempts.extend(JournalLine(**json.loads(text)) for text in texts)
    if lines[0] != _HEADER and not journal.attempts:
        raise InputError(f"{path} is not a journal of cayley-pallas, or is damaged; move it away")
    return journal


def append_attempts(path: Path, *attempts: JournalLine) -> None:
    """The attempts are on disk when this returns."""
    if not os.path.exists(path):
        write_journal(path, attempts)
        return
    with failure_to_write(path), path.open("r+b") as file:
        if file.readline(100).strip() != _HEADER:
            read_journal(path)  # It refuses any other file, but not a damaged journal.
        file.seek(0, os.SEEK_END)
        file.write(b"".join(map(_line, attempts)))
        file.flush()
        os.fsync(file.fileno())


def write_journal(path: Path, attempts: Sequence[JournalLine]) -> None:
    """Replaces the journal, or removes it if there are no attempts."""
    if not attempts:
        with failure_to_write(path):
            path.unlink(missing_ok=True)
        return
    with writing(path) as file:
        file.write(_HEADER)
        file.writelines(map(_line, attempts))
    sync_folder(path.parent)


def _line(attempt: JournalLine) -> bytes:
    """The line break comes first, to end a line that a killed command left unfinished."""
    text = json.dumps(attempt._asdict(), separators=(",", ":")).encode()
    return b"\n%s %s" % (_checksum(text), text)


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _is_whole(line: bytes) -> bool:
    checksum, _, text = line.partition(b" ")
    return bool(text) and checksum == _checksum(text)
