"""Group theory: what the generators tell without a search."""
