"""Checksums for cached machine code. Damaged code may run, and give a wrong count."""

import hashlib

_SEAL_BYTES = hashlib.sha256().digest_size


def sealed(name: str, code: bytes) -> bytes:
    """The seal covers the name too, so that one entry cannot pass for another."""
    return code + hashlib.sha256(name.encode() + code).digest()


def unsealed(name: str, entry: bytes) -> bytes | None:
    """The code of an entry, or None if it is damaged."""
    code = entry[:-_SEAL_BYTES]
    return code if sealed(name, code) == entry else None
