"""Reads ksolve's puzzle definitions and positions, as twsearch takes them."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.files.problem import choose_puzzle
from cayley_pallas.files.puzzles import pieces
from cayley_pallas.files.puzzles.pieces import ANY, Orbit, OrbitState, Position, PuzzleDefinition
from cayley_pallas.files.text import line_at, line_error
from cayley_pallas.graphs.checks import MAX_GENERATORS, MAX_POINTS, check_size
from cayley_pallas.runtime.file_io import AnyPath, as_path

_LINE = re.compile(r"^[^\S\n]*+([^#\s].*)", re.MULTILINE)
_COMMENT = re.compile(r"\s#")
_MOVE = re.compile(r"\n[^\S\n]*+move(?:transformation|alias|sequence)?\b", re.IGNORECASE)
_SET = re.compile(r"\n[^\S\n]*+set\b", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]{1,9}")
_ROW = re.compile(r"[-?0-9]")
_BLANK = -1  # stands for a `?`
_HINTS = ("pruningtables", "parallelmoves", "multiplicators")  # They only guide ksolve's search.
_FIRST_PIECE = {"scramble": 1, "solved": 1, "scramblestate": 0, "startstate": 0}
_INEXPRESSIBLE = {
    "illegal": "forbids some states, as bandaging does",
    "block": "bandages pieces together",
    "forbiddenpairs": "forbids some sequences of moves",
    "forbiddengroups": "forbids some sequences of moves",
    "movelimits": "limits how often a move is made",
}
_FORMS = {
    "set": "Set NAME PIECES ORIENTATIONS",
    "solved": "Solved",
    "startstate": "StartState",
    "move": "Move NAME",
    "movetransformation": "MoveTransformation NAME",
    "movealias": "MoveAlias NAME MOVE",
}


def read_ksolve(text: str, path: AnyPath, puzzle: str | None) -> PuzzleDefinition:
    reader = _KsolveReader(text, PuzzleDefinition(pieces.TWSEARCH))
    try:
        reader.read()
    except InputError as error:
        raise line_error(path, line_at(text, reader.offset), str(error)) from None
    choose_puzzle([reader.puzzle.title or as_path(path).stem], puzzle, path)
    return reader.puzzle


def ksolve_positions(text: str, puzzle: PuzzleDefinition) -> list[tuple[str, Position | str]]:
    """Each one's name, and its pieces or the algorithm that makes it."""
    reader = _KsolveReader(text, puzzle)
    try:
        return list(reader.positions())
    except InputError as error:
        raise InputError(f"line {line_at(text, reader.offset)}: {error}") from None


class _KsolveReader:
    """`offset` is where the latest line starts."""

    def __init__(self, text: str, puzzle: PuzzleDefinition) -> None:
        self.puzzle, self.offset, self._line = puzzle, 0, ""
        self._text, self._lines = text, self._words_of_lines()
        self._move_count = self._count(_MOVE, MAX_GENERATORS)
        self._is_solved = False

    def read(self) -> None:
        """Fills in `puzzle`."""
        check_size(self._move_count, self._count(_SET, MAX_POINTS))
        for words in self._lines:
            self._read_command(words)
        if not self._is_solved:
            raise InputError("the file ends without a Solved block; is it cut short?")

    def positions(self) -> Iterator[tuple[str, Position | str]]:
        for command, *name in self._lines:
            if command.lower() == "scramblealg":
                yield " ".join(name), self._text_of_block()
            elif command.lower() in _FIRST_PIECE:
                yield " ".join(name), self._read_position(_FIRST_PIECE[command.lower()])
            else:
                raise _expected("Scramble, ScrambleState or ScrambleAlg", [command, *name])

    def _text_of_block(self) -> str:
        lines = []
        while [word.lower() for word in self._line_of_block()] != ["end"]:
            lines.append(self._line)
        return "\n".join(lines)

    def _count(self, command: re.Pattern[str], limit: int) -> int:
        """Counting is far quicker than reading, so too large a file is refused at once."""
        return sum(1 for _ in islice(command.finditer(self._text), limit + 1))

    def _words_of_lines(self) -> Iterator[list[str]]:
        for match in _LINE.finditer(self._text):
            self.offset = match.start()
            self._line = _COMMENT.split(match[1], maxsplit=1)[0]
            if words := self._line.replace(",", " ").split(maxsplit=MAX_POINTS):
                if len(words) > MAX_POINTS:
                    raise InputError(f"a line holds more than the limit of {MAX_POINTS:,} words")
                yield words

    def _line_of_block(self) -> list[str]:
        if (words := next(self._lines, None)) is None:
            raise InputError("the file ends before End; is it cut short?")
        return words

    def _read_command(self, words: list[str]) -> None:
        command, puzzle = words[0].lower(), self.puzzle
        if reason := _INEXPRESSIBLE.get(command):
            raise InputError(f"{words[0]} {reason}, which permutations cannot express")
        if command == "ignore":
            raise InputError("Ignore is not read; in Solved, give such pieces one number, or a ?")
        if command in _FORMS and len(words) != len(_FORMS[command].split()):
            raise _expected(_FORMS[command], words)
        if command == "name":
            puzzle.title = " ".join(words[1:])
        elif command in ("set", "solved", "startstate") and self._is_solved:
            raise InputError(f"{words[0]} must not come after the solved state")
        elif command == "set":
            if not all(_NUMBER.fullmatch(word) and int(word) for word in words[2:]):
                raise InputError("a set needs at least 1 piece and 1 orientation, in whole numbers")
            puzzle.add_orbit(words[1], int(words[2]), int(words[3]))
        elif command in ("solved", "startstate"):
            if not puzzle.orbits:
                raise InputError(f"a Set must come before {words[0]}")
            check_size(self._move_count, puzzle.points)
            puzzle.solved, self._is_solved = self._read_position(_FIRST_PIECE[command]), True
            puzzle.state({})  # It refuses here, at this line.
        elif command in _HINTS:
            self._text_of_block()
        elif command in _FORMS or (command == "movesequence" and len(words) > 2):
            self._read_move(command, words[1], words[2:])
        else:
            raise _expected("Name, Set, Solved, Move, or MoveSequence with its moves", words)

    def _read_move(self, command: str, name: str, sequence: list[str]) -> None:
        if not self._is_solved:
            raise InputError("Solved must come before the moves")
        if name in self.puzzle.moves or name in self.puzzle.derived:
            raise InputError(f"the move {name!r:.40} is defined twice")
        if sequence:
            self.puzzle.add_derived(name, [(move, 1) for move in sequence])
        else:
            self.puzzle.moves[name] = self._read_images(int(command == "move"))
        if command == "movealias":
            self.puzzle.aliases.add(name)

    def _read_position(self, first: int) -> Position:
        position = {}
        for name, orbit, places, twists in self._read_block(first, is_move=False):
            places = np.where(places == _BLANK, ANY, places - first)
            periods = np.where(twists == _BLANK, 1, orbit.orientations)
            position[name] = OrbitState(places, twists, periods)
        return position

    def _read_images(self, first: int) -> np.ndarray:
        result = np.arange(self.puzzle.points)
        for _, orbit, places, twists in self._read_block(first, is_move=True):
            # Move lists a twist where its piece comes from, MoveTransformation where it goes.
            twists = twists[places - first] if first else twists
            result[orbit.points] = pieces.images(orbit, places - first, twists)
        return result

    def _read_block(
        self, first: int, is_move: bool
    ) -> Iterator[tuple[str, Orbit, np.ndarray, np.ndarray]]:
        """The sets of a move or a state, up to its End. Pieces count from `first`."""
        orbits = self.puzzle.orbits
        done: set[str] = set()
        words = self._line_of_block()
        while words[0] in orbits or " ".join(words[:2]).lower() != "end":
            if len(words) > 1 or words[0] not in orbits:
                raise _expected("a set's name, or End", words)
            if (name := words[0]) in done:
                raise InputError(f"the set {name!r:.40} is given twice")
            done.add(name)
            orbit = orbits[name]
            places = _row(self._line_of_block(), orbit, is_move)
            if is_move:
                pieces.check_permutation(places, first)
            twists = np.zeros(orbit.size, np.int64)
            if _ROW.match((words := self._line_of_block())[0]):
                twists = _row(words, orbit, is_move)
                pieces.check_below(twists[twists != _BLANK], orbit.orientations, "an orientation")
                words = self._line_of_block()
            yield name, orbit, places, twists


def _expected(what: str, words: list[str]) -> InputError:
    return InputError(f"expected {what}; got {' '.join(words[:9])!r:.60}")


def _row(words: list[str], orbit: Orbit, is_move: bool) -> np.ndarray:
    for word in words:
        if not _NUMBER.fullmatch(word) and (is_move or word != "?"):
            raise InputError(f"expected a whole number for each piece; got {word!r:.40}")
    if len(words) != orbit.size:
        raise InputError(f"expected {orbit.size:,} numbers, one for each piece; got {len(words):,}")
    return np.array([_BLANK if word == "?" else int(word) for word in words], np.int64)
