"""The exceptions of this package."""


class CayleyPallasError(Exception):
    """The base class of every error that this package raises."""


class InputError(CayleyPallasError, ValueError):
    """An argument or a file is wrong. The message says what and where."""
