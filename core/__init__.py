"""Map matching with no Qt: streets, trips, the lattice, matchers, metrics and training."""
