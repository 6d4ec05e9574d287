"""Block sizes by chip and key width. `python -m bench.tune --write` rewrites the rows."""

Flags = tuple[tuple[str, bool | int], ...]

# chip -> (the most words that the entry serves, squares in a tile, compiler options)
BLOCKS: dict[str, tuple[tuple[int, int, Flags], ...]] = {
    "v5e": ((2, 8, ()), (6, 4, ()), (32, 1, ())),
    "v5p": ((2, 8, ()), (6, 4, ()), (32, 1, ())),
    "v6e": ((2, 8, ()), (6, 4, ()), (32, 1, ())),
    "tpu7x": ((2, 4, ()), (6, 4, ()), (32, 1, ())),
}
