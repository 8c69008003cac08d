"""Which fields of a street layer matter. Standard library only: QGIS imports this."""

from __future__ import annotations

from collections.abc import Iterable

from . import fields
from .settings import Settings

_ROLES = ("from_node", "to_node", "name", "speed_kmh", "speed_mph", "road_class")
_LION_FIELDS = ("featuretyp", "segmenttyp", "rwtype", "status", "specaddr")
_LION_LEVELS = ("nodelevelf", "nodelevelt")


def street_fields(names: Iterable[str], settings: Settings) -> dict[str, str]:
    """The layer's field for each role that it fills."""
    names = list(names)
    found = {role: fields.recognise(role, names) for role in _ROLES}
    found["segment_id"] = fields.choose("segment_id", names, settings.segment_id_field, "streets")
    found["oneway"] = fields.choose("oneway", names, settings.oneway_field, "streets")
    if fields.is_lion(names):
        found.update({name: fields.named(names, name) for name in _LION_FIELDS + _LION_LEVELS})
    return {role: name for role, name in found.items() if name}


def used_street_fields(names: Iterable[str], settings: Settings) -> list[str]:
    return list(dict.fromkeys(street_fields(names, settings).values()))
