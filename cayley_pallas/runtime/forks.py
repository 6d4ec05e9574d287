"""What a forked process cannot take over from its parent."""

import os
from collections.abc import Callable

from cayley_pallas.errors import CayleyPallasError

CAN_FORK = hasattr(os, "register_at_fork")


def in_forked_children(reset: Callable[[], None]) -> Callable[[], None]:
    if CAN_FORK:
        os.register_at_fork(after_in_child=reset)
    return reset


def check_device_is_ours(process_id: int) -> None:
    """JAX would hang: its threads do not survive a fork."""
    if process_id != os.getpid():
        raise CayleyPallasError(
            "this layer lies on a JAX device, which a forked process cannot use; give it to the "
            'worker as an argument of a task, which pickles it, or search with engine="cpu"'
        )
