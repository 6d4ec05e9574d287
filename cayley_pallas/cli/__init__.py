"""The `cayley-pallas` command."""
