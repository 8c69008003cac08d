"""From a batch of trips to routes: anchors, candidates, the lattice, scores, decoding."""
