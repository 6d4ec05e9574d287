"""A cube's state as facelets: the faces U, R, F, D, L, B row by row, as Kociemba's solver has it.

Each letter is a colour. Facelets that are no whole cube are a mask, whose letters are plain labels.
*Stickers* are the same colours, as letters or as labels, in the order of a state.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.cube.geometry import FACES, holdings, pieces_of, size_of, turns_of
from cayley_pallas.graphs.definition import Definition
from cayley_pallas.graphs.notation import labels
from cayley_pallas.groups.permutations import agree_on_orbits, position_orbits
from cayley_pallas.terminal import counted

_ORDER = "URFDLB"
Scheme = tuple[Any, ...]  # The colour of each of FACES, when the cube is solved.
_OPPOSITE = [FACES.index(face) for face in "DBLFRU"]


def letters_in(generators: np.ndarray, value: Any, name: str) -> list[str] | None:
    """A cube's state with a letter or a word for each sticker, as it was typed; otherwise None."""
    words, count = labels.letters_of(value), generators.shape[1]
    if not (text := "".join(words)).isalpha() or turns_of(generators) is None:
        return None
    letters = min(list(words), list(text), key=lambda each: abs(len(each) - count))
    if len(letters) != count:
        raise InputError(f"{name} has {len(letters):,} facelets, but this cube has {count:,}")
    return letters


def central_letters(generators: np.ndarray, value: Any) -> tuple[Any, labels.Letters, bool]:
    """`labels.with_own_letters`, and whether the letters are a cube's facelets."""
    if (typed := letters_in(generators, value, "central_state")) is None:
        return *labels.with_own_letters(value), False
    stickers = _reordered(typed, _ORDER, FACES)
    is_whole, is_whole_as_typed = not flaw_of(stickers), not flaw_of(typed)
    if labels.are_first_letters(typed) and (is_whole_as_typed or not is_whole):
        _check_one_order(typed, "central_state")
        return *labels.with_own_letters(typed), False
    if is_whole_as_typed:
        _whole(typed, "central_state")
    if is_whole and {letter.upper() for letter in typed} == set(FACES):  # the family's colours
        letters = tuple(sorted(set(typed), key=lambda letter: FACES.index(letter.upper())))
        return [letters.index(letter) for letter in stickers], letters, True
    return *labels.with_own_letters(stickers), True


def are_facelet_letters(generators: np.ndarray, letters: labels.Letters) -> bool:
    """For a stored graph that does not say so: whether its letters could only have been those."""
    is_named = "".join(letters).isalpha() and not labels.are_first_letters(letters)
    return is_named and turns_of(generators) is not None


def _check_one_order(typed: list[str], name: str) -> None:
    """Santa lists the stickers in A to F. A mask in such letters could be meant either way."""
    if len(set(typed)) not in (6, len(typed)) and _reordered(typed, _ORDER, FACES) != typed:
        raise InputError(
            f"{name} is a mask in A, B, ..., so its faces may be {_ORDER} or {FACES}; write it in "
            "other letters, such as X and Y, for the first, or in numbers for the second"
        )


def is_facelets(graph: Definition, typed: Sequence[str]) -> bool:
    """Letters may be labels instead: A, B, ... or those of a central state that is no facelets.

    Then they are facelets only if that makes a cube, and as labels they do not make this one.
    """
    notation, centre = graph.notation, graph.central_state.tolist()
    if notation.facelets or not (notation.letters or labels.are_first_letters(typed)):
        return True
    if flaw_of(centre):
        return False
    try:
        numbers = labels.numbers_of(typed, graph.central_state, notation.letters, "")
    except InputError:
        return True
    return not flaw_of(_reordered(typed, _ORDER, FACES)) and pieces_in(numbers) != pieces_in(centre)


def read_letters(graph: Definition, words: Sequence[str], name: str) -> list[int]:
    """The labels of a state in letters, which on a cube may be facelets."""
    centre, notation = graph.central_state, graph.notation
    typed = letters_in(graph.generators, words, name)
    if typed is None or not is_facelets(graph, typed):
        if typed and labels.are_first_letters(typed) and len(np.unique(centre)) == 6:
            _check_one_order(typed, name)
        return labels.numbers_of(typed or words, centre, notation.letters, name)
    if not flaw_of(centre.tolist()):
        return _numbered(graph, _whole(_folded(typed), name), name).tolist()
    if not notation.facelets:
        raise InputError(
            f"{name} is in facelets, which need a central state or a target that has the six "
            "colours of a cube, or is a mask in the same letters"
        )
    if not flaw_of(whole := _reordered(_folded(typed), _ORDER, FACES)):
        return _masked(graph, whole, name)
    stickers = _reordered(typed, _ORDER, FACES)
    return labels.numbers_of(stickers, centre, notation.letters, name)


def write_facelets(graph: Definition, state: np.ndarray) -> str:
    """In the faces' letters, or else in those of the graph's mask."""
    letter_of = dict(enumerate(graph.notation.letters * graph.notation.facelets))
    if not flaw_of(graph.central_state.tolist()):
        letter_of = {label: face for face, label in _known_labels(graph, FACES).items()}
    if not letter_of.keys() >= set(state.tolist()):
        raise InputError("facelets need a cube of six colours, and a state that has no others")
    letters = _reordered([letter_of[label] for label in state.tolist()], FACES, _ORDER)
    return (" " * (max(map(len, letters)) > 1)).join(letters)


def matched_ends(
    graph: Definition, given: tuple[Any, Any], begin: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A start and a target in facelets are one cube: a letter is one colour, however it is held.

    `begin` and `end` are what the `given` start and target mean, each on its own.
    """
    texts = [letters_in(graph.generators, state, "a state") for state in given]
    if not any(is_facelets(graph, typed) for typed in texts if typed):
        return begin, end
    start, target = (_reordered(_folded(typed or ()), _ORDER, FACES) for typed in texts)
    size, is_lettered = size_of(len(begin)), bool(start) and not flaw_of(start)
    if flaw_of(end.tolist()):
        is_mask = graph.notation.facelets and flaw_of(graph.central_state.tolist())
        if is_mask and not flaw_of(colours := begin.tolist()):
            face_of = dict(zip(sorted(set(colours)), FACES, strict=True))
            begin = np.array(_masked(graph, [face_of[c] for c in colours], "the state"))
    elif given[1] is None and size % 2 and is_solved(end):
        begin = _numbered(graph, start, "the state", by_centres=True)
    elif target and not flaw_of(target):
        label_of = _known_labels(graph, target)
        if is_lettered:
            label_of = dict(zip(start, begin.tolist(), strict=True))
        if label_of in _namings(target, end if flaw_of(begin.tolist()) else begin):
            end = np.array([label_of[letter] for letter in target])
        elif is_lettered:
            _check_renaming(target, set(start), end, "the target", "the state")
    return begin, _fitting(graph, end[holdings(size)], begin)


def _whole(typed: Sequence[str], name: str) -> list[str]:
    """The stickers of a whole cube, in the order of a state."""
    if not (flaw := flaw_of(stickers := _reordered(typed, _ORDER, FACES))):
        return stickers
    hint = "; a mask needs a central state or a target in its letters" * (len(set(typed)) != 6)
    if not flaw_of(typed):
        hint = f"; it lists them as {FACES}, which is the order of a state in numbers"
    raise InputError(f"{name} is no cube, as facelets of the faces {_ORDER}: it has {flaw}{hint}")


def _numbered(
    graph: Definition, stickers: list[str], name: str, by_centres: bool = False
) -> np.ndarray:
    """Letters that the graph knows keep their labels, if its moves can bring them home so.

    Otherwise, or `by_centres`, each letter gets the label of the face that has it as its centre.
    """
    centre, known = graph.central_state, _known_labels(graph, stickers)
    namings = _namings(stickers, centre)
    if known in namings:
        namings.insert(int(by_centres), known)
    else:
        _check_renaming(stickers, set(known), centre, name, "the central state")
    # Only a solved cube looks the same in every naming.
    choices = namings if is_solved(centre) else namings[:1]
    states = np.array([[naming[letter] for letter in stickers] for naming in choices])
    return _fitting(graph, states, centre)


def _namings(stickers: list[str], state: np.ndarray) -> list[dict[str, int]]:
    """The 24 ways to give a whole cube the colours of a state. The first goes by their centres."""
    home = schemes_of(state.tolist())[0]
    return [dict(zip(scheme, home, strict=True)) for scheme in schemes_of(stickers)]


def _known_labels(graph: Definition, letters: Sequence[str]) -> dict[str, int]:
    """Those of the central state's own letters, if these are they, or else those of the faces."""
    own, centre = _folded(graph.notation.letters), graph.central_state
    if graph.notation.facelets and set(own) == set(letters):
        return {letter: label for label, letter in enumerate(own)}
    schemes, family = schemes_of(centre.tolist()), tuple(range(6))
    scheme = family if family in schemes and not is_solved(centre) else schemes[0]
    return dict(zip(FACES, scheme, strict=True))


def _check_renaming(
    stickers: list[str], letters: set[str], goal: np.ndarray, name: str, other: str
) -> None:
    """Any colours may be solved, but in a pattern it matters which colour is which."""
    if is_solved(goal):
        return
    if letters == set(stickers):
        raise InputError(f"{name} has the letters of {other}, but not on the same pieces")
    if len(stickers) % 4 == 0:
        raise InputError(
            f"{name} is not in the letters of {other}, and an even cube has no centres that tell "
            "which colour is which"
        )


def _masked(graph: Definition, stickers: list[str], name: str) -> list[int]:
    """A whole cube, where each sticker has the label that the central mask has at its home."""
    labelled, size = graph.central_state.tolist(), size_of(len(stickers))
    mask = [graph.notation.letters[label].upper() for label in labelled]
    kinds, schemes = position_orbits(holdings(size)).tolist(), schemes_of(stickers)
    fitting = [s for s in schemes[: 1 if size % 2 else None] if _is_solved_mask(mask, s, kinds)]
    if not (fitting or _is_solved_mask(mask, tuple(FACES), kinds)):
        raise InputError(
            f"{name} is a whole cube, but the central state or target is no mask of that cube "
            f"when it is solved, and no whole cube, as it has {flaw_of(mask)}; hold both alike, or "
            "mask the same pieces of the state"
        )
    solved = [colour for colour in (fitting or schemes)[0] for _ in range(size**2)]
    label_of: dict[Any, int] = {}
    for sticker, label in zip(_identities(solved, kinds), labelled, strict=True):
        if label_of.setdefault(sticker, label) != label:
            raise InputError(
                f"the mask tells apart pieces that look alike in {name}; mask the state too"
            )
    identities = _identities(stickers, kinds)
    if not label_of.keys() >= set(identities):
        raise InputError(f"{name} has a piece in a place that no move takes it to")
    return [label_of[sticker] for sticker in identities]


def _is_solved_mask(mask: list[str], scheme: Scheme, kinds: list[int]) -> bool:
    """A colour may be on another face only if it stands for that one too, as U does for U and D."""
    colours, each = [colour.upper() for colour in scheme], len(mask) // 6
    places = list(zip([c for c in colours for _ in range(each)], mask, kinds, strict=True))
    strayed = {(letter, kind) for colour, letter, kind in places if letter != colour}
    missing = {(colour, kind) for colour, letter, kind in places if letter != colour}
    return set(mask) != set(colours) and not strayed & missing


def _identities(stickers: Sequence[str], kinds: list[int]) -> list[Any]:
    """All that tells each sticker from others: its colour, its kind of place, and its piece."""
    pieces, colours = pieces_of(size_of(len(stickers))).tolist(), defaultdict(set)
    for piece, colour in zip(pieces, stickers, strict=True):
        colours[piece].add(colour)
    return list(zip(stickers, kinds, (frozenset(colours[piece]) for piece in pieces), strict=True))


def _folded(letters: Sequence[str]) -> list[str]:
    """In capitals, unless case tells some of six colours apart."""
    capitals = [letter.upper() for letter in letters]
    return capitals if len(set(capitals)) >= 6 else list(letters)


def _reordered(letters: Sequence[str], old: str, new: str) -> list[str]:
    each = len(letters) // 6
    return [letter for face in new for letter in letters[old.index(face) * each :][:each]]


def flaw_of(stickers: Sequence[Any]) -> str | None:
    """What a cube cannot have, even if it is taken apart and put together again."""
    counts, each = Counter(stickers), len(stickers) // 6
    if len(counts) != 6:
        return f"{counted(len(counts), 'colour')}, and not 6"
    colour, count = counts.most_common(1)[0]
    if count > each:
        return f"{count} times {colour}, and not {each}"
    if len(set(scheme := _anchored(stickers))) < 6:
        return "two centres of one colour" if each % 2 else "corners that fit no six faces"
    solved = pieces_in([colour for colour in scheme for _ in range(each)])
    if surplus := pieces_in(stickers) - solved:
        piece = min(surplus)
        kind = ("a centre", "an edge", "a corner")[len(piece) - 1]
        spelling = sorted(piece, key=lambda colour: "UDFBRL".index(FACES[scheme.index(colour)]))
        return f"{kind} {''.join(map(str, spelling))}{' too many' * (piece in solved)}"
    return None


def schemes_of(stickers: Sequence[Any]) -> list[Scheme]:
    """The 24 ways to hold a whole cube once it is solved. The first is its own.

    That is the one of its centres, or on the 2x2x2 of one corner. Larger even cubes have neither
    to go by, and take the one that leaves the most stickers in place.
    """
    scheme, size = _anchored(stickers), size_of(len(stickers))
    schemes = [tuple(scheme[face] for face in row) for row in (holdings(2)[:, ::4] // 4).tolist()]
    if size > 2 and size % 2 == 0:
        counts = Counter((place // size**2, colour) for place, colour in enumerate(stickers))
        schemes.sort(key=lambda held: -sum(counts[pair] for pair in enumerate(held)))
    return schemes


def is_solved(state: np.ndarray) -> bool:
    faces = state.reshape(6, -1)
    return bool((faces == faces[:, :1]).all())


def _fitting(graph: Definition, states: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The first state with the other's colours in every orbit, such as a fixed centre, if any."""
    return states[agree_on_orbits(graph.generators, other, states).argmax()]


def pieces_in(stickers: Sequence[Any]) -> Counter[tuple[Any, ...]]:
    pieces = defaultdict(list)
    for piece, colour in zip(pieces_of(size_of(len(stickers))).tolist(), stickers, strict=True):
        pieces[piece].append(colour)
    return Counter(tuple(sorted(colours)) for colours in pieces.values())


def _anchored(stickers: Sequence[Any]) -> Scheme:
    """The scheme of the centres, or else of the corner at U, B and L, which `fixed_HTM` fixes."""
    each = len(stickers) // 6
    if each % 2:
        return tuple(stickers[each // 2 :: each])
    corners = [piece for piece in pieces_in(stickers) if len(piece) == 3]
    pieces, scheme = pieces_of(size_of(len(stickers))), [stickers[0]] * 6
    for place in np.flatnonzero(pieces == pieces[0]).tolist():
        face, colour = place // each, stickers[place]
        # Opposite colours share no corner.
        apart = set(stickers).difference(*(corner for corner in corners if colour in corner))
        scheme[face], scheme[_OPPOSITE[face]] = colour, min(apart, default=colour)
    return tuple(scheme)
