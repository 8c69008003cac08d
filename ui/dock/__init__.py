"""The dock's widgets."""
