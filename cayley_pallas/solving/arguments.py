"""Checks of the options that the solvers and the trainer share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cayley_pallas.errors import InputError
from cayley_pallas.graphs import checks


def checked_seconds(value: Any, name: str, others: str = "or None") -> float | None:
    if (value := checks.plain_scalar(value)) is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise InputError(f"{name} must be a number of seconds, {others}; got {value!r:.60}")
    return min(value, 1e18)


@dataclass(frozen=True)
class UserBound:
    """A function that gives, for each of a batch of states, the moves that it needs at least."""

    function: Callable[[np.ndarray], Any]

    def __call__(self, states: np.ndarray, moves: int) -> np.ndarray:
        """Which states may be within so many moves of the goal."""
        values = np.asarray(self.function(states))
        is_right = values.shape == (len(states),) and values.dtype.kind in "biuf"
        if not is_right or np.isnan(values).any():
            raise InputError(
                f"a bound must give one number for each of the {len(states):,} states of its "
                f"batch, and no NaN; got {values!r:.60}"
            )
        return values <= moves
