"""Block sizes by chip and key width. `python -m bench.tune` makes the table."""

from cayley_pallas.kernels.config import Config

# chip -> (the most words that the row serves, squares in a tile), by rising width
SQUARES: dict[str, tuple[tuple[int, int], ...]] = {
    "v5e": ((2, 8), (6, 4), (12, 2), (32, 1)),
    "v5p": ((2, 8), (6, 4), (12, 2), (32, 1)),
    "v6e": ((2, 8), (6, 4), (12, 2), (32, 1)),
    "tpu7x": ((2, 8), (6, 4), (12, 2), (32, 1)),
}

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
    squares = next(squares for widest, squares in SQUARES[chip] if words <= widest)
    return Config(squares, compare_all_words=False)
