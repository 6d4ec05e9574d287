"""What the `xla` and `pallas` engines share: the bitmap on their devices, and its sweeps.

Each *bundle* of blocks that move together lies in a slot of one array, its *home*. A sweep writes
to spare homes, so the newest layer is the difference between a bundle's two, and only counts and
lists of blocks pass between host and device. The layer itself goes to the host if it is stored, is
still held at the next sweep, or has no room.
"""
