"""From a line layer to a directed graph with turn costs."""
