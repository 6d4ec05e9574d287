"""Engines turn one layer of keys into the next. They know nothing of results or progress."""
