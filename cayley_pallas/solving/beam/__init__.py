"""Beam search, which keeps only the states that a predictor likes best."""
