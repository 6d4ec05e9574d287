"""Reads the errors that JAX and the system raise."""


def is_out_of_memory(error: BaseException) -> bool:
    """JAX raises JaxRuntimeError or ValueError, with the status in the text.

    A kernel that overflows the chip's on-core memory has the same status, but smaller pieces
    would not help it.
    """
    text = str(error).lower()
    exhausted = "resource_exhausted" in text and "vmem" not in text and "smem" not in text
    return isinstance(error, MemoryError) or exhausted


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
