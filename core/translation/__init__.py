"""Matching as the paper does it: translate windows of grid cells into streets."""
