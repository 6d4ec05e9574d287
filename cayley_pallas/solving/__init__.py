"""Paths between states: shortest ones by exact search, and short ones by beam search."""
