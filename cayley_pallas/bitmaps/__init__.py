"""The bitmap method: one bit for each state of a whole graph. docs/bitmaps.md explains it."""
