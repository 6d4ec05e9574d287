"""How long work is expected to take, in seconds. Every choice of a method or an engine uses these.

The CPU's figures were measured on x86 cores. A TPU's are cycles at its clock, as the compiler
modelled them or as `bench.estimate` counts them. A GPU's are estimates.
"""

from typing import NamedTuple

START_SECONDS = {"tpu": 5.0, "gpu": 2.0}  # for JAX to start the platform
TRANSFER_BYTES_PER_SECOND = 5e9  # between the host and a device
TPU_CYCLES_PER_SECOND = 1.75e9  # v5p's clock; we know of none for the others
CALL_SECONDS = 1e-3  # of a compiled function on a device
# Methods and bitmaps are chosen for two cores, as no more have been timed. On a larger host that
# may cost the seconds of starting an accelerator, and a call takes the same way on every host.
TIMED_CORES = 2


class StepRates(NamedTuple):
    """Of a sorted step."""

    fixed: float
    candidate: float
    word: float  # of a candidate's key
    compile: float = 0.0
    load: float = 0.0  # A step that is in the persistent cache must still be traced.

    def per_candidate(self, words: int) -> float:
        return self.candidate + self.word * words


# By runner: one core of the `cpu` engine, NumPy in its place, or an engine on a platform.
SORTED = {
    "cpu": StepRates(1e-4, 6e-9, 4e-9),
    "numpy": StepRates(3e-4, 30e-9, 15e-9),
    "xla/cpu": StepRates(CALL_SECONDS, 30e-9, 20e-9),
    "xla/gpu": StepRates(CALL_SECONDS, 0, 0.5e-9, compile=3.0, load=0.5),
    "xla/tpu": StepRates(CALL_SECONDS, 0, 1.5e-9, compile=20.0, load=0.5),
    "pallas/tpu": StepRates(CALL_SECONDS, 0, 0.2e-9, compile=20.0, load=4.0),
}
NUMPY_ENTRY_SECONDS = 2e-9  # and for each entry of its state
# What NumPy may lose in a process: importing Numba takes 0.7 s, and compiling a step 5 s more.
RENT_FOR_LOADING, RENT_FOR_COMPILING = 0.25, 1.6
SHARDED_EFFICIENCY = 0.5  # of a sorted search that needs its chips, by `bench.scaling_model`

DIGEST_LANES, _MOST_DIGEST_BYTES = 64, 1 << 25
_FEW_SYMMETRIES = 2  # Making so few images is quicker than digesting them.
# For each field of a class: moving it and making one image, and adding a row of digests.
_FIELD_SECONDS, _ROW_SECONDS = 0.8e-9, 0.4e-9
_CYCLE_POINT_SECONDS, _DIGEST_BYTE_SECONDS = 8e-9, 2e-9
_LOOKUP_SECONDS = {"xla/cpu": 1e-9, "xla/gpu": 1e-11, "xla/tpu": 8e-9, "pallas/tpu": 2.5e-12}
REFINING_SECONDS = 1.2e-8  # for each entry of the generators, in a search for symmetries
# Counting by cosets: for a field of a product, a coset, a pair of cosets, and a point of a factor.
PRODUCT_FIELD_SECONDS, COSET_SECONDS, COSET_PAIR_SECONDS = 2.5e-10, 1e-3, 1e-7
FACTOR_POINT_SECONDS = 2.5e-8


class ClassShape(NamedTuple):
    """What the time for a canonical form depends on."""

    fields: int
    values: int  # of all fields together
    sides: int
    symmetries: int
    has_twins: bool

    @property
    def digest_rows(self) -> int:
        """That the CPU has for each value. With none, it makes every image."""
        rows = -(-self.symmetries // DIGEST_LANES)
        fits = 2 * DIGEST_LANES * rows * self.values <= _MOST_DIGEST_BYTES
        return rows if fits and self.symmetries > _FEW_SYMMETRIES and not self.has_twins else 0

    @property
    def digest_bytes(self) -> int:
        return 2 * DIGEST_LANES * self.digest_rows * self.values

    @property
    def set_up_seconds(self) -> float:
        return self.digest_bytes * _DIGEST_BYTE_SECONDS

    def seconds(self, runner: str, ties: int = 1) -> float:
        images = self.sides * self.symmetries
        if runner != "cpu":
            return self.fields * images * _LOOKUP_SECONDS[runner]
        if rows := self.sides * self.digest_rows:
            return self.fields * ((self.sides + ties) * _FIELD_SECONDS + rows * _ROW_SECONDS)
        each = _FIELD_SECONDS + self.has_twins * _CYCLE_POINT_SECONDS
        return self.fields * (_FIELD_SECONDS + images * each)


class PlanRates(NamedTuple):
    """To build a bitmap's tables on the host."""

    element: float  # of the subgroup H
    move: float  # of a block
    move_label: float = 0.0  # and for each label that names the block
    route: float = 0.0  # an entry, which takes memory too


ROW_PLAN, KERNEL_PLAN = PlanRates(6e-8, 1e-7, 1e-8, 2e-8), PlanRates(2e-7, 3e-7)
# A sweep, for each generator. The `cpu` engine moves rows and blocks, and `xla` moves words: on a
# TPU by a gather, and on a GPU with 40 bytes of traffic.
CPU_ROW_SECONDS, CPU_BLOCK_SECONDS = 2e-9, 4e-8
GPU_BYTES_PER_SECOND = 4e11
XLA_WORD_SECONDS = {"cpu": 4e-9, "gpu": 40 / GPU_BYTES_PER_SECOND, "tpu": 8e-9}
CHECK_WORD_SECONDS = 3e-8  # for the host to recompute a word's move
REORDER_BYTE_SECONDS = 4e-10  # between the kernel's registers and stored words
DEVICE_BITMAP_SECONDS = 2.0  # at least: to load its code, and to plan and check on the host
SHARDING_SECONDS = 2.0  # to cut a bitmap into shards, and to compile their exchange
PEER_BYTES_PER_SECOND = 2e10  # from one device to the others, if it is no TPU
BIT_TO_KEY_SECONDS = 5e-8  # to turn a state's bit into a sorted key
# Ranked states, on one core: to unrank a state; a stage of a neighbour's rank, and its test;
# a word in a scan; a byte of fresh memory, and of a string's tables; a product for a matrix's.
UNRANK_SECONDS, RANK_STAGE_SECONDS, RANK_TEST_SECONDS = 5e-9, 6e-10, 1.6e-9
SCAN_WORD_SECONDS, FRESH_BYTE_SECONDS = 2e-10, 2e-10
STRING_TABLE_BYTE_SECONDS, CARRY_STEP_SECONDS = 1e-9, 2e-9

# Group theory: a step of Schreier-Sims, a small stabiliser chain, and a try at a subgroup.
GROUP_STEP_SECONDS, CHAIN_SECONDS, SUBGROUP_TRY_SECONDS = 1e-9, 1e-3, 2.5e-7

# An exact search for a path. A meeting pays for each word of a candidate's key. IDA* pays for each
# edge, and for each row of lanes that its hash adds.
MEETING_WORD_SECONDS, IDA_EDGE_SECONDS, IDA_ROW_SECONDS = 6e-9, 25e-9, 1.2e-9
