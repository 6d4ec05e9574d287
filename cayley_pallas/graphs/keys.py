"""The key format, in NumPy: an invertible hash of packed states, and the order of keys.

A key is a packed state whose first two words are replaced by (hash high, hash low), a
Feistel mix of them that the other words key. Equal keys therefore mean equal states.
A layer is planes of distinct keys, ascending with word 0 most significant. No value is reserved.
Keys are stored, so a change to the hash, or to the packing, needs a new KEY_FORMAT.
"""

from collections.abc import Callable

import numpy as np

KEY_FORMAT = 1

Mix = tuple[tuple[int, int, int], ...]
"""One (addend, multiplier, multiplier) for each Feistel round. `()` is the identity."""

# The first 32 fractional bits of the square roots of the first nine primes, made odd.
MIX: Mix = (
    (0x6A09E667, 0xBB67AE85, 0x3C6EF373),
    (0xA54FF53B, 0x510E527F, 0x9B05688D),
    (0x1F83D9AB, 0x5BE0CD19, 0xCBBB9D5D),
)

SHORT_FACTOR = 0x9E35  # of the greatest order that there is modulo 2^16

_GUESS_IN_PLANES_FROM, _GUESS_FOR_KEYS_FROM = 1 << 16, 32
_GUESSES, _HALVINGS, _STEPS_IN_A_BUCKET = 3, 5, 3
_MANY_WORDS, _FEW_KEYS = 64, 12  # NumPy's cost for each word is that of this many keys in Python.


def _scramble(x: np.ndarray, constants: tuple[int, int, int]) -> np.ndarray:
    addend, first, second = map(np.uint32, constants)
    x = (x + addend) * first
    x = (x ^ (x >> 15)) * second
    return x ^ (x >> 16)


def _rounds(a: np.ndarray, b: np.ndarray, mix: Mix) -> tuple[np.ndarray, np.ndarray]:
    for constants in mix:
        a, b = b ^ _scramble(a, constants), a
    return a, b


def _digest(rest: np.ndarray, mix: Mix) -> tuple[np.ndarray, np.ndarray]:
    """64 bits that depend on the words after the first two."""
    a = b = np.zeros(rest.shape[1:], np.uint32)
    if mix and len(rest) > _MANY_WORDS and rest.ndim == 2 and 0 < a.size <= _FEW_KEYS:
        a, b = np.array([_digest_of_one(key, mix) for key in rest.T], np.uint32).T
    elif mix:
        for word in rest:
            a, b = _rounds(a ^ word, b, mix[:2])
    return a, b


def _digest_of_one(rest: np.ndarray, mix: Mix) -> tuple[int, int]:
    a, b, rounds = 0, 0, mix[:2]
    for word in np.ascontiguousarray(rest, np.uint32).data:
        a ^= word
        for addend, first, second in rounds:
            x = (a + addend) * first & 0xFFFFFFFF
            x = (x ^ x >> 15) * second & 0xFFFFFFFF
            a, b = b ^ x ^ x >> 16, a
    return a, b


def hash_words(planes: np.ndarray, mix: Mix = MIX) -> np.ndarray:
    """(words, count) packed states -> (words, count) keys."""
    a, b = _digest(planes[2:], mix)
    return np.concatenate([_rounds(planes[0] ^ a, planes[1] ^ b, mix), planes[2:]])


def unhash_words(keys: np.ndarray, mix: Mix = MIX) -> np.ndarray:
    """The inverse of `hash_words`."""
    a, b = _digest(keys[2:], mix)
    second, first = _rounds(keys[1], keys[0], mix[::-1])
    return np.concatenate([(first ^ a, second ^ b), keys[2:]])


def short_digest(planes: np.ndarray) -> np.ndarray:
    """16 bits of each packed state. It is linear, so it is the sum of those of the fields."""
    digest, factor = np.zeros(planes.shape[1:], np.uint32), np.uint32(SHORT_FACTOR)
    for word in planes:
        digest = (digest + word + (word >> 16)) * factor
    return digest & 0xFFFF


def sorted_unique(keys: np.ndarray) -> np.ndarray:
    """Puts (words, count) keys in layer order: distinct, ascending, word 0 most significant."""
    hashes = _hashes(keys)
    if len(keys) == 2:
        hashes.sort()
        return _without_repeats(np.stack([hashes >> 32, hashes], dtype=np.uint32, casting="unsafe"))
    distinct = _without_repeats(keys.take(hashes.argsort(), axis=1))
    if (distinct[:2, 1:] != distinct[:2, :-1]).any(axis=0).all():
        return distinct
    as_bytes = np.ascontiguousarray(distinct.T, ">u4").view(f"V{4 * len(keys)}")
    return _without_repeats(distinct.take(as_bytes[:, 0].argsort(), axis=1))


def _hashes(keys: np.ndarray) -> np.ndarray:
    return keys[0].astype(np.uint64) << 32 | keys[1]


def _without_repeats(keys: np.ndarray) -> np.ndarray:
    first = np.ones(keys.shape[1], bool)
    first[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    return keys.compress(first, axis=1)


def find(layer: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The index of each of (words, count) keys in a sorted layer, or -1."""
    if not layer.size:
        return np.full(keys.shape[1], -1, np.int64)
    found, further = _look_at(layer, index := _ranks(layer[0], keys[0]), keys)
    # Few keys share a first word, so walking through those that do is quick.
    pending, step = np.flatnonzero(further), 1
    while pending.size:
        found[pending], further = _look_at(layer, index[pending] + step, keys[:, pending])
        pending, step = pending[further], step + 1
    return found


def finder(layer: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`find` in a layer that is not empty, by an index that pays for very many keys."""
    hashes = np.append(_hashes(layer), ~np.uint64(0))  # The last one ends every walk.
    shift = 32 - min(31, layer.shape[1].bit_length())
    firsts = np.zeros((1 << 32 - shift) + 1, np.min_scalar_type(layer.shape[1]))
    np.cumsum(np.bincount(layer[0] >> shift, minlength=len(firsts) - 1), out=firsts[1:])

    def find_some(keys: np.ndarray) -> np.ndarray:
        wanted, index = _hashes(keys), firsts.take(keys[0] >> shift).astype(np.int64)
        for _ in range(_STEPS_IN_A_BUCKET):
            index += (there := hashes.take(index)) < wanted
        is_there = (there == wanted) & (index < layer.shape[1])
        if len(layer) > 2:
            is_there &= (layer[2:].take(index, axis=1, mode="clip") == keys[2:]).all(axis=0)
        others = np.flatnonzero(~is_there & (there <= wanted))
        index[~is_there] = -1
        index[others] = find(layer, keys[:, others])
        return index

    return find_some


def _look_at(
    layer: np.ndarray, index: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The index of each key that is there, or -1; and which may come later."""
    clipped = np.minimum(index, layer.shape[1] - 1)
    # `take` is quicker, but would first copy a layer that is not contiguous.
    same = (layer.take(clipped, axis=1) if layer.flags.c_contiguous else layer[:, clipped]) == keys
    equal = same.all(axis=0)
    return np.where(equal, index, -1), same[0] & ~equal & (index + 1 < layer.shape[1])


def _ranks(plane: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`plane.searchsorted(wanted)`, which would wait for memory at each halving of a long plane.

    Hashes are nearly uniform, so a few guesses come close, and all keys wait together.
    """
    if len(plane) < _GUESS_IN_PLANES_FROM or len(wanted) < _GUESS_FOR_KEYS_FROM:
        return plane.searchsorted(wanted)
    density = len(plane) / 2**32
    place = ideal = wanted * density
    for _ in range(_GUESSES):
        place = place + (ideal - plane.take(place.astype(np.intp), mode="clip") * density)
    ranks = place.astype(np.intp) - (1 << _HALVINGS - 1)
    for halving in reversed(range(_HALVINGS)):
        ranks += (plane.take(ranks + ((1 << halving) - 1), mode="clip") < wanted) << halving
    before, at = plane.take(ranks - 1, mode="clip"), plane.take(ranks, mode="clip")
    missed = (before >= wanted) | (at < wanted)
    ranks[missed] = plane.searchsorted(wanted[missed])
    return ranks
