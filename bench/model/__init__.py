"""A model of the step's cycles on a TPU, from the compiler's own schedules."""
