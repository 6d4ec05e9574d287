"""The sorted method modulo symmetry, and counting the last layers by cosets.

It runs in a space of its own, whose generators are each a move and then the canonical form. So
engines, spilling and shards see ordinary keys, and the driver sees layers that unfold into states
when they are read. Inversion is no automorphism, so with it the generators also multiply from the
other side.
"""
