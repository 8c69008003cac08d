"""Errors whose message is written for the user. Standard library only: QGIS imports this."""


class StreetMatchError(Exception):
    """A problem that the user can fix. The message names the cause."""


class InputError(StreetMatchError):
    """The streets, points, routes or settings cannot be used as given."""


class ModelError(StreetMatchError):
    """A model file is missing, damaged, or of a format that this release cannot read."""


class OutputError(StreetMatchError):
    """The result cannot be written where it was asked for."""
