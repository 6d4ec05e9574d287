"""Chooses block sizes for a chip and a key width."""

from cayley_pallas.kernels.block_table import BLOCKS
from cayley_pallas.kernels.config import Config

_CHIPS = {
    "TPU v5 lite": "v5e",
    "TPU v5e": "v5e",
    "TPU v5": "v5p",
    "TPU v5p": "v5p",
    "TPU v6 lite": "v6e",
    "TPU v6e": "v6e",
    "TPU7x": "tpu7x",
}


def chip_name(device_kind: str) -> str | None:
    """The table's name for a JAX device's `device_kind`, if the kernels compile for it."""
    return _CHIPS.get(device_kind)


def tuned_config(chip: str, words: int) -> Config:
    _, squares, flags = next(entry for entry in BLOCKS[chip] if words <= entry[0])
    return Config(squares, compare_all_words=False, compiler_flags=flags)
