"""Whatever QGIS opens as points gives the route that a plain layer of them gives."""

from datetime import datetime, timedelta

import pytest
from driving import (
    CRS,
    add_layer,
    column_of,
    grid_points,
    grid_streets,
    match,
    place,
    row_of_streets,
    saved_as,
    streets_of,
    try_match,
)
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QDate, QTime, QUrl

START = datetime(2024, 5, 1, 8)


def fixes():
    """Trip a as longitude, latitude and time, in an order that only its times put right."""
    crs = QgsCoordinateReferenceSystem
    to_degrees = QgsCoordinateTransform(crs(CRS), crs("EPSG:4326"), QgsProject.instance())
    for x in (3, 0, 5, 1, 4, 2):
        at = to_degrees.transform(*place(x + 0.5, 1.03))
        yield at.x(), at.y(), START + timedelta(seconds=30 * x)


def opened(address, provider="ogr"):
    layer = QgsVectorLayer(str(address), "Fixes", provider)
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer)


def written(path, template, head="", tail=""):
    lines = "".join(template.format(x=x, y=y, t=f"{t:%Y-%m-%dT%H:%M:%S}") for x, y, t in fixes())
    path.write_text(head + lines + tail)
    return path


def dragged_in_csv(folder):
    return opened(written(folder / "fixes.csv", "a,{y},{x},{t}\n", "vid,lat,lon,timestamp\n"))


def delimited_text(folder):
    path = written(folder / "fixes.txt", "a;{x};{y};{t}\n", "Trip;E;N;Time\n")
    path.write_text(path.read_text().replace(".", ","))
    options = "delimiter=;&decimalPoint=,&xField=E&yField=N&crs=EPSG:4326"
    return opened(f"{QUrl.fromLocalFile(str(path)).toString()}?{options}", "delimitedtext")


def gpx(folder):
    point = '<trkpt lon="{x}" lat="{y}"><ele>9</ele><time>{t}Z</time></trkpt>'
    around = '<gpx version="1.1"><trk><trkseg>', "</trkseg></trk></gpx>"
    return opened(f"{written(folder / 'fixes.gpx', point, *around)}|layername=track_points")


def kml(folder):
    point = (
        "<Placemark><TimeStamp><when>{t}Z</when></TimeStamp>"
        "<Point><coordinates>{x},{y},9</coordinates></Point></Placemark>"
    )
    around = '<kml xmlns="http://www.opengis.net/kml/2.2"><Document>', "</Document></kml>"
    return opened(written(folder / "fixes.kml", point, *around))


def multipoints_with_date_and_time_apart(folder):
    rows = [
        (f"MULTIPOINT ZM (({x} {y} 9 1))", QDate(t.date()), QTime(t.time())) for x, y, t in fixes()
    ]
    return add_layer("MultiPointZM?crs=EPSG:4326&field=date:date&field=time:time", "Fixes", rows)


def joined_times(folder):
    rows = [(f"POINT ({x} {y})", key) for key, (x, y, _) in enumerate(fixes())]
    points = add_layer("Point?crs=EPSG:4326&field=key:integer", "Fixes", rows)
    rows = [(None, key, str(t)) for key, (_, _, t) in enumerate(fixes())]
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(add_layer("None?field=key:integer&field=time:string", "Times", rows))
    join.setJoinFieldName("key")
    join.setTargetFieldName("key")
    join.setPrefix("")
    points.addJoin(join)
    return points


def virtual_layer(folder):
    points = grid_points()
    query = f"SELECT * FROM \"{points.id()}\" WHERE trip_id = 'a'"
    return opened(f"?query={query}&geometry=geometry:1:32618", "virtual")


def geojson(folder):
    return saved_as(grid_points("a"), folder / "fixes.geojson")


def geopackage(folder):
    return saved_as(grid_points("a"), folder / "fixes.gpkg")


def spatialite(folder):
    return saved_as(grid_points("a"), folder / "fixes.sqlite")


@pytest.mark.parametrize(
    "source",
    [
        dragged_in_csv,
        delimited_text,
        gpx,
        kml,
        multipoints_with_date_and_time_apart,
        joined_times,
        virtual_layer,
        geojson,
        geopackage,
        spatialite,
    ],
)
def test_a_source_of_points_is_matched_with_its_times(dock, tmp_path, source):
    points = source(tmp_path)
    dock.match_tab.points.setLayer(None)
    review = match(dock, grid_streets(), points)

    assert dock.match_tab.points.currentLayer() is points
    assert streets_of(review, *review.table.trip_ids) == row_of_streets(1)
    assert set(column_of(review.layers.layer("points"), "source_id")) == {*points.allFeatureIds()}
    route = next(review.layers.routes.getFeatures())
    assert route["start_time"].toString("yyyy-MM-dd HH:mm") == f"{START:%Y-%m-%d %H:%M}"
    assert route["duration_s"] == 150


def test_only_tables_with_coordinates_are_offered_as_points(dock):
    grid_streets()
    add_layer("None?field=trip_id:string", "Other", [(None, "a")])
    assert dock.match_tab.points.count() == 0

    add_layer("None?field=x:double&field=y:double", "Projected", [(None, *place(1, 1))])
    assert "Add Delimited Text Layer" in try_match(dock)
