"""The bitmap on the Pallas kernel, whose unit is a whole register of 8 x 128 words.

Beside a layout's K and H it finds two more groups of renamings. A coset of W is a register, and one
of H x C a bundle of up to 8 blocks, which is one DMA. For pancake(13), K is cyclic of order 30, W
is S7 x S3, H is S10 and C is S3. Each bundle is numbered from an offset that undoes one generator's
renaming, so that generator costs only an OR.
"""
