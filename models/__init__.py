"""The torch architectures, their file format, and the bundled weights."""
