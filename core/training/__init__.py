"""Simulate trips, and train the bundled transformer and the HMM on them."""
