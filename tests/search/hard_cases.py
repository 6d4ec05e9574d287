"""Small graphs on which a search that packs, hashes and sorts its states is likely to go wrong.

Each function names a mistake, and yields the cases that would show it. A case's `has` says, of its
true layers, what makes it such a case, so that an edit cannot blunt it unnoticed.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations
from operator import mul, xor

import cayley_pallas as cp
from tests.oracle import matrix_search, set_search

ONES = 2**32 - 1


@dataclass
class Case:
    name: str
    generators: list
    starts: list
    has: Callable
    max_diameter: int | None = None
    modulo: int | None = None
    formula: list | None = None  # The layer sizes, where the oracle would take too long.

    def graph(self):
        if self.modulo is None:
            return cp.Graph(self.generators, self.starts[0])
        return cp.Graph.from_matrices(self.generators, self.modulo, self.starts[0])

    @cached_property
    def layers(self):
        if self.modulo is None:
            return set_search(self.generators, self.starts, self.max_diameter)
        return matrix_search(self.generators, self.modulo, self.starts, self.max_diameter)

    @property
    def sizes(self):
        return self.formula or [len(layer) for layer in self.layers]

    @property
    def states(self):
        return set().union(*self.layers)

    @cached_property
    def field_bits(self):
        """The width of each position of a permutation's state in key format 1."""
        widths = {}
        for position in range(len(self.starts[0])):
            if position not in widths:
                orbit, new = set(), {position}
                while new:
                    orbit |= new
                    new = {p[i] for p in self.generators for i in new} - orbit
                colours = {state[i] for state in self.starts for i in orbit}
                widths |= dict.fromkeys(orbit, (len(colours) - 1).bit_length())
        return [widths[position] for position in sorted(widths)]

    @property
    def bits(self):
        if self.modulo is None:
            return sum(self.field_bits)
        entries = len(next(iter(self.layers[0])))
        return entries * ((self.modulo - 1).bit_length() if self.modulo else 64)


def shift(n, by=1):
    return [(i + by) % n for i in range(n)]


def swap(n, a, b):
    return [{a: b, b: a}.get(i, i) for i in range(n)]


def flip(n):
    return [*range(n)][::-1]


def ring(n):
    """Four moves that carry any position to any other, and are closed under inverses."""
    return [shift(n), shift(n, -1), swap(n, 0, n - 1), flip(n)]


def bits_of(number, n):
    return [number >> i & 1 for i in range(n)]


def number_of(bits):
    return sum(bit << i for i, bit in enumerate(bits))


def merges(case, digest):
    """Whether a search that knew states only by `digest` would lose some."""
    return len({digest(state) for state in case.states}) < len(case.states)


def word_boundaries():
    """A word too few, a mask one bit short, or a field cut where it crosses into the next word."""
    shapes = [(n, 1) for n in (31, 32, 33, 63, 64, 65, 96, 128, 129)]
    for n, width in [*shapes, (11, 3), (21, 3), (22, 3), (32, 3), (43, 3)]:
        state = [i % 2**width for i in range(n)]
        random.Random(n).shuffle(state)
        opposite = [2**width - 1 - label for label in state]  # So every bit takes both values.
        yield Case(
            f"{n} fields of {width} bits",
            ring(n),
            [state, opposite],
            lambda c, n=n, width=width: c.field_bits == [width] * n,
            max_diameter=4,
        )


def state_with_key(high, low):
    """Undoes the hash of key format 1, for a state of 64 bits."""
    for a, b, c in [
        (0x1F83D9AB, 0x5BE0CD19, 0xCBBB9D5D),
        (0xA54FF53B, 0x510E527F, 0x9B05688D),
        (0x6A09E667, 0xBB67AE85, 0x3C6EF373),
    ]:
        x = (low + a) * b & ONES
        x = (x ^ x >> 15) * c & ONES
        high, low = low, high ^ x ^ x >> 16
    return bits_of(high | low << 32, 64)


def padding_values():
    """A real state, or its key, is taken for the value that fills an empty slot."""
    yield Case(
        "all ones and all zeros among others",
        ring(64),
        [[1] * 64, [0] * 64, bits_of(5, 64)],
        lambda c: c.bits == 64 and c.sizes[1] > 0,
        max_diameter=3,
    )
    yield Case("all ones alone", ring(9), [[1] * 9], lambda c: (c.bits, c.sizes) == (0, [1]))
    yield Case("all zeros alone", ring(9), [[0] * 9], lambda c: (c.bits, c.sizes) == (0, [1]))
    extremes = [state_with_key(high, low) for high in (0, ONES) for low in (0, ONES)]
    yield Case(
        "the least and greatest keys",
        ring(64),
        [state[1:] + state[:1] for state in extremes],
        lambda c: (
            state_with_key(0x3FAA50A5, 0xE1E4497B) == [0] * 64  # The manual's own example.
            and set(map(tuple, extremes)) <= c.layers[1]
        ),
        max_diameter=3,
    )
    yield Case(
        "a matrix state of all ones on the way",
        [[[1, 1], [0, 1]], [[0, 1], [1, 0]]],
        [[0, 2**31 - 1]],
        lambda c: (2**31 - 1, 2**31 - 1) in c.layers[1],
        max_diameter=5,
        modulo=2**31,
    )


def sign_bits():
    """One part of the search orders words as signed numbers, and another as unsigned."""
    for n in (64, 96):  # The third word is not hashed, so its sign is the state's own.
        yield Case(
            f"the top bit of {n} in half the states",
            [swap(n, a, n - 1) for a in (0, 31, 32)] + [flip(n)],
            [[0, 1] * (n // 2), [1, 0] * (n // 2)],
            lambda c, n=n: c.bits == n and 2 * sum(s[-1] for s in c.states) == len(c.states),
        )


def narrow_integers():
    """Positions or labels are kept in a type that is too small for them."""
    yield Case(
        "position 256",
        [shift(257), swap(257, 255, 256)],
        [bits_of(3, 257)],
        lambda c: any(state[256] for state in c.states),
        max_diameter=6,
    )
    for n in (257, 1030):
        yield Case(
            f"{n} colours",
            [shift(n), *(swap(n, 0, i) for i in range(256, n, 256))],
            [[*range(n)]],
            lambda c: min(c.field_bits) > 8 and merges(c, lambda s: bytes(x % 256 for x in s)),
            max_diameter=3,
        )
    yield Case(
        "few labels, far apart",
        ring(5),
        [[-7, 0, 8, 64, 4096]],
        lambda c: c.field_bits == [3] * 5 and merges(c, lambda s: tuple(x % 8 for x in s)),
    )
    for name, labels, narrowed in [
        ("32 bits", [1, 1 + 2**32, 1 - 2**32, 1 + 2**40], lambda x: x & ONES),
        ("a double", [2**62, 2**62 + 1, -(2**63), 2**63 - 1], float),
        ("64 bits", [3, 3 + 2**64, 3 - 2**64, -1], lambda x: x % 2**64),
    ]:
        yield Case(
            f"labels that are equal in {name}",
            ring(4),
            [labels],
            lambda c, narrowed=narrowed: merges(c, lambda s: tuple(map(narrowed, s))),
        )


def odd_generators():
    """The generators are assumed to be several, few, distinct, or to move something."""
    yield Case("one point", [[0]], [[0]], lambda c: c.sizes == [1])
    yield Case("only the identity", [shift(4, 0)], [[*range(4)]], lambda c: c.sizes == [1])
    yield Case("one involution", [flip(5)], [[*range(5)]], lambda c: c.sizes == [1, 1])
    yield Case(
        "loops and double edges",
        [shift(5, 0), *ring(5), *ring(5)[::-1], shift(5, 0)],
        [[*range(5)]],
        lambda c: len(set(map(tuple, c.generators))) * 2 == len(c.generators),
    )
    yield Case(
        "300 generators",
        [swap(25, a, b) for a, b in combinations(range(25), 2)],
        [bits_of(3 << 23, 25)],
        lambda c: c.sizes == [1, 2 * 23, math.comb(23, 2)] and len(c.generators) == 300,
    )


def longest_step_back(case):
    depths = {state: depth for depth, layer in enumerate(case.layers) for state in layer}
    return max(
        depth - depths[tuple(state[i] for i in p)]
        for state, depth in depths.items()
        for p in case.generators
    )


def one_way_edges():
    """Old layers are forgotten, a move is applied backwards, or depth is assumed to be small."""
    yield Case(
        "edges to much older layers",
        [shift(5), swap(5, 0, 2)],
        [[*range(5)]],
        lambda c: longest_step_back(c) > 2,
    )

    def differs_backwards(c):
        inverses = [sorted(range(len(p)), key=p.__getitem__) for p in c.generators]
        return [len(layer) for layer in set_search(inverses, c.starts)] != c.sizes

    yield Case(
        "other growth under the inverses",
        [shift(6), [1, 2, 0, 3, 4, 5]],
        [[0, 1, 0, 2, 0, 0]],
        differs_backwards,
    )
    yield Case(
        "a cycle of 273 states",
        [[first + i for first, n in [(0, 3), (3, 7), (10, 13)] for i in shift(n)]],
        [bits_of(1 | 1 << 3 | 1 << 10, 23)],
        lambda c: c.sizes == [1] * 273,
    )


def full_buffers():
    """A layer just fills a block, or just spills over, or finds a larger one's keys left behind."""
    turns = [[*shift(4, by), *range(4, 16)] for by in (1, -1)]
    for peak in (size + more for size in (64, 128, 1024, 4096) for more in (-1, 0, 1)):
        # Twelve fixed bits number copies of a square, with layers 1, 2, 1, and of one edge.
        squares = [[1, 0, 0, 0, *bits_of(copy, 12)] for copy in range(peak // 2)]
        yield Case(
            f"a largest layer of {peak}",
            turns,
            squares + [[1, 0, 1, 0, *bits_of(0, 12)]] * (peak % 2),
            lambda c, peak=peak: c.sizes[0] < c.sizes[1] == peak > c.sizes[2],
        )
    yield Case(
        "layers that grow large and shrink",
        [swap(38, i, i + 19) for i in range(19)],
        [[0] * 19 + [1] * 19],
        lambda c: max(c.sizes) > 2**16 and c.sizes[-1] == 1,
        formula=[math.comb(19, k) for k in range(20)],
    )


def partial_comparisons():
    """Keys are compared without one of their words."""
    for position in (0, 32, 64, 95):
        state = bits_of(0x9E3779B9_7F4A7C15_F39CC060, 96)
        twin = [bit ^ (i == position) for i, bit in enumerate(state)]
        yield Case(
            f"states that differ only in bit {position}",
            ring(96),
            [state[1:] + state[:1], twin[1:] + twin[:1]],
            lambda c, i=position: (
                c.bits == 96 and len({s[:i] + s[i + 1 :] for s in c.layers[1]}) < c.sizes[1]
            ),
            max_diameter=3,
        )


def weak_hashes():
    """States are told apart by a hash alone, and by one of the usual cheap ones."""
    yield Case(
        "equal weighted sums",
        ring(5),
        [[*range(5)]],
        lambda c: merges(c, lambda s: sum(map(mul, s, range(5)))),
    )

    def words(state):
        return [number_of(state[i : i + 32]) for i in range(0, len(state), 32)]

    yield Case(
        "the same words in another order",
        [shift(96, 32), shift(96, -32), [*shift(64, 32), *range(64, 96)]],
        [bits_of(0x0000FFFF_FFFF0000_00FF00FF, 96), bits_of(0xFFFF0000_0000FFFF_FF00FF00, 96)],
        lambda c: c.bits == 96 and len({reduce(xor, words(s)) for s in c.states}) == 2 < c.sizes[1],
    )

    def polynomial(state, base):
        return reduce(lambda value, x: (value * base + x) % 2**64, state)

    yield Case(
        "a Thue-Morse word and its complement",
        [[i ^ 1 for i in range(2048)]],
        [[i.bit_count() % 2 for i in range(2048)]],
        lambda c: all(merges(c, lambda s, b=b: polynomial(s, b)) for b in (3, 31, 2**61 - 1)),
    )

    def signed_xorshift(bits):
        x = number_of(bits) - (bits[-1] << 64)
        return x ^ x >> 29

    yield Case(
        "complements by turning",
        [shift(64, 8), shift(64, -8)],
        [bits_of(0x1234ABCD_EDCB5432, 64)],
        lambda c: c.bits == 64 and merges(c, signed_xorshift),
    )
    yield Case(
        "complements by reversing",
        [flip(16), shift(16, 8)],
        [[*range(16)]],
        lambda c: merges(c, lambda s: signed_xorshift([b for x in s for b in bits_of(x, 4)])),
    )


def starts_and_limits():
    """Layer 0 is taken as it was given, or a limit of 0 is taken for none."""
    a, b, c = [4, 3, 2, 1, 0], [3, 2, 1, 0, 4], [0, 1, 2, 3, 4]
    yield Case(
        "repeated and adjacent starts",
        ring(5),
        [a, b, a, c, b],
        lambda case: case.sizes[0] == 3 and tuple(b) in set_search(ring(5), [a], 1)[1],
    )
    pairs = [bits_of(1 << i | 1 << j, 17) for i, j in combinations(range(17), 2)]
    random.Random(0).shuffle(pairs)
    yield Case("every state is a start", ring(17), pairs, lambda case: case.sizes == [136])
    yield Case("no steps", ring(5), [c], lambda case: case.sizes == [1], max_diameter=0)


def largest_sum(case):
    """The largest entry of a product, before it is reduced."""
    columns = len(next(iter(case.layers[0]))) // len(case.generators[0])
    return max(
        sum(x % case.modulo * y for x, y in zip(row, state[j::columns], strict=True))
        for state in set().union(*case.layers[:-1])
        for matrix in case.generators
        for row in matrix
        for j in range(columns)
    )


def large_products():
    """A modulus, a product or a sum of products leaves the type that holds it."""
    for modulo, k, bits in [
        (2**16 - 15, 3, 32),
        (2**31 - 1, 2, 62),
        (2**31, 2, 62),
        (2**31 - 1, 3, 63),
        (2**31, 3, 63),
        (2**31 - 1, 5, 64),
    ]:
        rng = random.Random(bits)
        rows = [[modulo - rng.randrange(1, 200) for _ in range(k)] for _ in range(2 * k + 1)]
        yield Case(
            f"sums beyond {bits} bits modulo {modulo}",
            [rows[:k], rows[k:-1]],
            rows[-1:],
            lambda c, bits=bits: largest_sum(c) >= 2**bits,
            max_diameter=5,
            modulo=modulo,
        )


def matrix_conventions():
    """Entries are not reduced, a product is transposed, or every matrix is thought invertible."""
    prime, identity = 2**31 - 1, [[1, 0], [0, 1]]
    yield Case(
        "negative entries",
        [[[0, -1], [1, 0]], [[1, -3], [0, 1]]],
        [[1, 2]],
        lambda c: (prime - 2, 1) in c.layers[1],
        max_diameter=5,
        modulo=prime,
    )
    yield Case(
        "starts that are not reduced",
        [[[0, 1], [1, 0]], [[-1, 0], [0, 1]]],
        [[prime + 2, -1], [2, prime - 1]],
        lambda c: c.sizes == [1, 2, 2, 2, 1],
        modulo=prime,
    )

    def differs_transposed(c):
        transposed = [list(zip(*matrix, strict=True)) for matrix in c.generators]
        return matrix_search(transposed, c.modulo, c.starts, c.max_diameter) != c.layers

    skew = [[[1, 2], [0, 1]], [[0, 1], [3, 1]]]
    yield Case("a vector", skew, [[1, 0]], differs_transposed, 5, prime)
    yield Case("two rows of three", skew, [[[1, 0, 2], [0, 1, 4]]], differs_transposed, None, 5)
    yield Case(
        "a singular matrix that leads to zero",
        [[[0, 1], [0, 0]], [[0, 1], [1, 0]]],
        [[3, 4]],
        lambda c: (0, 0) in c.layers[2] and len(c.layers) > 3,
        modulo=prime,
    )
    yield Case(
        "the Weyl group G2 over the integers",
        [[[-1, 3], [0, 1]], [[1, 0], [1, -1]]],
        [identity],
        lambda c: c.sizes == [1, 2, 2, 2, 2, 2, 1] and min(map(min, c.states)) < 0,
        modulo=0,
    )


def fits_64_bits(layer):
    return all(-(2**63) <= entry < 2**63 for state in layer for entry in state)


def large_integers():
    """With no modulus, an entry wraps round. Beyond 64 bits the search must stop and say so."""
    shears, identity = [[[1, 2**16], [0, 1]], [[1, 0], [-(2**16), 1]]], [[1, 0], [0, 1]]
    yield Case(
        "integers beyond 32 bits",
        shears,
        [identity],
        lambda c: fits_64_bits(c.states) and merges(c, lambda s: tuple(x & ONES for x in s)),
        max_diameter=3,
        modulo=0,
    )
    yield Case(
        "integers beyond 64 bits",
        shears,
        [identity],
        lambda c: [fits_64_bits(layer) for layer in c.layers[3:5]] == [True, False],
        max_diameter=5,
        modulo=0,
    )


MISTAKES = (
    word_boundaries,
    padding_values,
    sign_bits,
    narrow_integers,
    odd_generators,
    one_way_edges,
    full_buffers,
    partial_comparisons,
    weak_hashes,
    starts_and_limits,
    large_products,
    matrix_conventions,
    large_integers,
)
CASES = [case for mistake in MISTAKES for case in mistake()]
