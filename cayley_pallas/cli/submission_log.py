"""The submission that `solve` improves, and the record of its attempts that lets it resume."""

import itertools
import os
import warnings
from pathlib import Path

from cayley_pallas.cli.puzzle_arguments import PuzzleFile
from cayley_pallas.errors import InputError
from cayley_pallas.files import submissions
from cayley_pallas.files.container import damage_reported, read_container, write_container
from cayley_pallas.files.paths import as_path, check_writable, reading, writing

ATTEMPTS_FORMAT = 1
_KIND = "record of attempts"


class SubmissionLog:
    """Rows of puzzles that were not chosen stay as they are. Each change is on disk at once."""

    def __init__(self, path: str, puzzles: PuzzleFile) -> None:
        check_writable(path)
        self._path, self._puzzles = as_path(path), puzzles
        if self._path.exists() and not self._path.is_file():
            raise InputError(f"--output must be an ordinary file, to resume from; {path} is not")
        for graph in {id(s.graph): s.graph for s in puzzles.chosen.values()}.values():
            submissions.check_move_names(graph.names)
        self._attempts_path = Path(f"{self._path}.attempts")
        self._attempts = self._read_attempts()
        self.paths: dict[str, list[str]] = {}
        if self._path.exists() and self._path.stat().st_size:
            self._adopt_old_rows()
        self._write()

    def has_tried(self, key: str, fingerprint: str) -> bool:
        """Whether this attempt was made before, and the submission has not lost by it since."""
        if fingerprint not in self._attempts:
            return False
        length = self._attempts[fingerprint]
        return length is None or (key in self.paths and len(self.paths[key]) <= length)

    def record(self, key: str, fingerprint: str, moves: list[str] | None) -> bool:
        """Notes an attempt, and says whether its path is the best so far."""
        better = moves is not None and (key not in self.paths or len(moves) < len(self.paths[key]))
        if moves is not None and better:
            self.paths[key] = moves
            self._write()
        self._attempts[fingerprint] = len(self.paths[key]) if key in self.paths else None
        write_container(self._attempts_path, _KIND, ATTEMPTS_FORMAT, self._attempts, {})
        return better

    def _read_attempts(self) -> dict[str, int | None]:
        """The length that each attempt left in the submission, by its fingerprint."""
        if not self._attempts_path.exists():
            return {}
        try:
            data = read_container(self._attempts_path, _KIND, ATTEMPTS_FORMAT).data
            with damage_reported(self._attempts_path):
                return {key: None if n is None else int(n) for key, n in data.items()}
        except InputError as error:
            raise InputError(f"{error}; delete it to try every puzzle again") from None

    def _adopt_old_rows(self) -> None:
        losses = []
        entries = submissions.read_submission(self._path)
        for key, entry in entries.items():
            scramble = self._puzzles.chosen.get(key)
            if scramble and (flaw := scramble.flaw(entry.moves)):
                losses.append(f"line {entry.row.line}: {flaw}")
            else:
                self.paths[key] = entry.moves
        if losses:
            self._back_up(f"{len(losses)} wrong path{'s' * (len(losses) != 1)} ({losses[0]})")
        elif any(
            sum(map(bool, e.row.cells.values())) > 1 + bool(e.moves) for e in entries.values()
        ):
            self._back_up("the columns that a submission does not have")

    def _back_up(self, what: str) -> None:
        names = (f"{self._path}.old{number or ''}" for number in itertools.count())
        backup = next(name for name in names if not os.path.lexists(name))
        with reading(self._path) as old, writing(backup) as copy:
            copy.write(old.read())
        warnings.warn(f"{self._path} loses {what}; the old file is kept as {backup}", stacklevel=1)

    def _write(self) -> None:
        columns = submissions.SANTA_COLUMNS if self._puzzles.santa else submissions.KAGGLE_COLUMNS
        in_order = {key: self.paths[key] for key in self._puzzles.ids if key in self.paths}
        submissions.write_submission(self._path, columns, in_order | self.paths)
