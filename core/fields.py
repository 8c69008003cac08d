"""Recognise fields by their usual names. Standard library only: QGIS imports this."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .errors import InputError

_VEHICLE = "vehicleid vehicle vid vehid deviceid device taxiid unitid busid carid truckid trackerid"
# Best first. Names are compared in lower case, without punctuation.
_USUAL_NAMES = {
    "trip": "tripid trip trajectoryid trajid traceid trackid trackfid journeyid routeid "
    f"routefid rideid tripno tripnumber {_VEHICLE} imei track",
    "vehicle": f"{_VEHICLE} imei",
    "time": "timestamp datetime time gpstime recordedattime recordedat timeutc utc "
    "timestamputc datetimeutc utctime localtime timestampms fixtime epoch unixtime ts t when "
    "heuregps heure zeitstempel uhrzeit zeit hora",
    "date": "date gpsdate utcdate dategps day datum fecha",
    "x": "longitude lon lng long x easting",
    "y": "latitude lat y northing",
    "segment_id": "segmentid id physicalid edgeid linkid streetid osmid wayid objectid fid",
    "oneway": "trafdir oneway dirtravel traveldir",
    "from_node": "nodeidfrom source fromnode fromnodeid fnode startnode u",
    "to_node": "nodeidto target tonode tonodeid tnode endnode v",
    "name": "street name streetname fullname stname stlabel",
    "speed_kmh": "speedkmh speedkph maxspeed kmh",
    "speed_mph": "postedspeed postedspe speedmph",
    "wkt": "wkt geometry geom thegeom",
    "road_class": "highway fclass roadclass",
}
_SHAPEFILE_NAME_LENGTH = 10
# As in "Latitude (deg)", "gps_lat" and "POINT_X".
_DECORATION = re.compile(r"^(gps|point|position|location)[ _.-]?|[(\[].*[)\]]$|_(dd|deg)$", re.I)


def plain(name: str) -> str:
    """A field's name as it is compared: `Traf_Dir` and `trafdir` are the same."""
    return re.sub(r"[\W_]", "", name.casefold())


def named(fields: Iterable[str], *wanted: str) -> str | None:
    """The field with the first of the `wanted` plain names, also if a shapefile cut it short."""
    by_plain = {plain(field): field for field in reversed(list(fields))}
    for name in wanted:
        for spelling in (name, name[:_SHAPEFILE_NAME_LENGTH]):
            if spelling in by_plain:
                return by_plain[spelling]
    return None


def recognise(role: str, fields: Iterable[str]) -> str | None:
    """The field that usually plays `role`: trip, time, date, segment_id, oneway, and so on."""
    usual, fields = _USUAL_NAMES[role].split(), list(fields)
    bare = {_DECORATION.sub("", field): field for field in reversed(fields)}
    return named(fields, *usual) or bare.get(named(bare, *usual) or "\0")


def is_usual(name: str) -> bool:
    """Whether a field of this name would be recognised in any role."""
    return any(recognise(role, [name]) for role in _USUAL_NAMES)


def choose(role: str, fields: Iterable[str], chosen: str | None, layer: str) -> str | None:
    """The user's choice for `role`, checked, or the recognised field if they made none."""
    fields = list(fields)
    return recognise(role, fields) if chosen is None else existing(fields, chosen, layer)


def existing(fields: Iterable[str], chosen: str | None, layer: str) -> str | None:
    """`chosen` as the layer spells it, or None if nothing was chosen."""
    fields = list(fields)
    if not chosen:
        return None
    found = chosen if chosen in fields else named(fields, plain(chosen))
    if found is None:
        raise InputError(
            f"The {layer} have no field '{chosen}'. Their fields are: {', '.join(fields)}."
        )
    return found


def is_lion(fields: Iterable[str]) -> bool:
    fields = list(fields)
    return all(named(fields, name) for name in ("segmentid", "trafdir"))
