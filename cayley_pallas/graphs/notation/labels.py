"""States as people write them: `0011`, `0,0,1,1`, or in letters, `A;A;B;B`.

Searches know only integers. A central state's letters are numbered in alphabetical order, and
its graph keeps them, so that they mean the same in every other state. Matrices and vectors
are nested lists, as they are typed or pasted from GAP: `[ [ Z(9), 0 ], [ 0, 1 ] ]`.
"""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.checks import plain_lists
from cayley_pallas.terminal import first_few

Letters = tuple[str, ...]  # Label i is written letters[i].
SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
ONE_BASED = "looks 1-based, so subtract 1 from every label"

_NUMBER = re.compile(r"[+-]?\d{1,4000}")
_LETTER = re.compile(r"[^\W\d_]\w*")
_RANK = re.compile(r"([a-z])|n([0-9]{1,9})", re.IGNORECASE)  # as Santa 2023 writes labels
_NESTED = re.compile(r"\A\s*\[\s*\[|Z(?:mod[pn]ZObj)?\(\s*\d")
_RESIDUE = re.compile(r"Zmod([pn])ZObj\(\s*(\d+)\s*,\s*(\d+)\s*\)")  # as GAP prints one
_FIELD_ENTRY = re.compile(r"""["']?((?:-\s*)?(?:\d++\s*\*\s*)?Z\([\d\s^,]*\)(?:\^-?\d+)?)["']?""")


def split_state(text: str) -> list[int] | list[str]:
    """The labels of one state, as numbers or as letters."""
    body = text.strip().strip("[]() ").replace("\u2212", "-")
    words = SEPARATOR.split(body)
    if text.strip().isdecimal() or body.isalpha():
        words = list(body)
    if all(map(_NUMBER.fullmatch, words)):
        return list(map(int, words))
    words = [word.strip("'\"") for word in words]
    if are_letters(words):
        return words
    raise InputError(
        f"cannot read the state {text!r:.60}; write it as 0011, or 0,0,1,1, or A;A;B;B"
    )


def is_nested(text: str) -> bool:
    """Whether it has rows, or elements of a finite field, which no list of labels has."""
    return _NESTED.search(text) is not None


def nested_lists(text: str) -> Any:
    """Elements of a finite field stay text."""
    plain = _RESIDUE.sub(lambda m: m[2] if m[1] == "n" else f"{m[2]}*Z({m[3]})^0", text)
    quoted = _FIELD_ENTRY.sub(lambda entry: json.dumps(entry[1]), plain).strip().rstrip(";")
    try:
        return json.loads(quoted if quoted.startswith("[") else f"[{quoted}]")
    except (ValueError, RecursionError):
        raise InputError(
            f"cannot read {text!r:.60}; write a matrix as [[1,1],[0,1]] or [[Z(9),0],[0,1]]"
        ) from None


def listed_state(value: Any) -> Any:
    """A state as lists, whether it is an array, or text of either kind."""
    if isinstance(value, str):
        return nested_lists(value) if is_nested(value) else split_state(value)
    return plain_lists(value)


def are_letters(labels: Any) -> bool:
    return is_list_of_text(labels) and all(map(_LETTER.fullmatch, labels))


def is_list_of_text(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(item, str) for item in value)


def as_listed(value: Any) -> Any:
    """A state with any text split into its labels. All else stays as it is."""
    if isinstance(value, str):
        return split_state(value)
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind in "UO" else value


def with_own_letters(value: Any) -> tuple[Any, Letters]:
    """A state that defines its letters, such as a central state, as numbers; and those letters."""
    if not are_letters(value := as_listed(value)):
        return value, ()
    letters = tuple(sorted(set(value), key=_alphabetical))
    number = {letter: index for index, letter in enumerate(letters)}
    return [number[letter] for letter in value], letters


def _alphabetical(letter: str) -> tuple[str, int, str]:
    """N9 comes before N10."""
    stem = letter.rstrip("0123456789")
    return stem, len(letter), letter


def letters_of(value: Any) -> Sequence[str]:
    """The letters of one state; none if it is in numbers."""
    is_matrix = isinstance(value, str) and is_nested(value)
    return words if not is_matrix and are_letters(words := as_listed(value)) else ()


def are_first_letters(letters: Collection[str]) -> bool:
    """Whether they are A, B, ... with none left out."""
    distinct = set(letters)
    return set(map(_rank, distinct)) == set(range(len(distinct)))


def numbers_of(words: Sequence[str], centre: np.ndarray, letters: Letters, name: str) -> list[int]:
    distinct = dict.fromkeys(words)
    if letters:
        meaning = {letter.casefold(): index for index, letter in enumerate(letters)}
        if len(meaning) < len(letters):  # Case tells some of them apart.
            meaning = {}
        meaning |= {letter: index for index, letter in enumerate(letters)}
        known = {word: meaning.get(word, meaning.get(word.casefold())) for word in distinct}
        cause = f"the central state has only {first_few(letters, 12)}"
    else:
        labels = dict(enumerate(np.unique(centre).tolist()))
        known = {word: labels.get(_rank(word)) for word in distinct}
        cause = (
            f"the central state is in numbers, and A, B, ... stand for its {len(labels):,} "
            "labels; to use other letters, write the central state in them"
        )
    numbers = {word: number for word, number in known.items() if number is not None}
    if unknown := [word for word in distinct if word not in numbers]:
        raise InputError(f"{name} has the label {unknown[0]!r:.40}, but {cause}")
    first_with: dict[int, str] = {}
    for word, number in numbers.items():
        if (other := first_with.setdefault(number, word)) != word:
            raise InputError(f"{name} has both {other!r:.40} and {word!r:.40}, but {cause}")
    return [numbers[word] for word in words]


def _rank(word: str) -> int:
    if (match := _RANK.fullmatch(word)) is None or not word.isascii():
        return -1
    return ord(word.lower()) - ord("a") if match[1] else int(match[2])


def state_text(state: np.ndarray, letters: Letters = ()) -> str:
    """A state as `split_state` reads it, or a matrix as nested lists."""
    if state.ndim > 1:
        return str(state.tolist()).replace(" ", "")
    labels = state.tolist()
    if letters and all(0 <= label < len(letters) for label in labels):
        return ";".join(letters[label] for label in labels)
    return ("" if all(0 <= label <= 9 for label in labels) else ",").join(map(str, labels))


def looks_one_based(state: np.ndarray, other: np.ndarray) -> bool:
    """Whether it has the labels of the other state, each increased by one."""
    if state.ndim != 1 or state.shape != other.shape or int(state.min()) != int(other.min()) + 1:
        return False
    return sorted(state.tolist()) == sorted(label + 1 for label in other.tolist())


def check_zero_based(state: np.ndarray, other: np.ndarray, name: str) -> None:
    """That such a state cannot be reached is true, but answers another question."""
    if looks_one_based(state, other):
        raise InputError(f"{name} {ONE_BASED}")
