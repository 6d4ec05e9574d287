"""What the checks of one search have done so far."""

from dataclasses import dataclass


@dataclass
class Audit:
    """Its fields are `metrics["checks"]`."""

    steps: int = 0
    merges: int = 0
    samples: int = 0
    total: str | None = None  # what confirmed it
    seconds: float = 0.0
