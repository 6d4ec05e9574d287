"""Shares a bitmap's blocks among devices, so that few moves lead from one to another.

A group S >= H of renamings gathers blocks into at most about 65,000 *clusters*, and each device
holds whole clusters, its *shard*. Their graph is cut by multilevel bisection, and the parts are
mapped to a grid of chips. A host plans only its own blocks and their sources on other hosts, the
*halo*. A group with no subgroup of a suitable index has more clusters, at worst one for each block.
"""
