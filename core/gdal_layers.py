"""Find the right layer in one of GDAL's formats, and read it."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely

from . import fields
from .errors import InputError, StreetMatchError
from .limits import require_few_enough

GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)
_GEOMETRY_WORDS = {"streets": ("Line", "Curve"), "points": ("Point",)}
_USUAL_LAYERS = {
    "streets": ("lion", "streets"),
    "points": ("track_points", "points", "route_points"),
    "routes": ("segments", "true_routes", "routes"),
    "totals": ("totals",),
}


def read_layer(
    path: Path, what: str, pick: Callable[[list[str]], list[str]], layer: str | None
) -> Iterator[pd.DataFrame]:
    address = _address(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*Measured.*")
        layer = _choose_layer(path, _layers(address, layer), what, layer)
        about = pyogrio.read_info(address, layer=layer)
        require_few_enough(about["features"], what)
        columns = pick([*about["fields"], *filter(None, [about["fid_column"]])])
        how = {"layer": layer, "columns": columns, "datetime_as_string": True}
        # Arrow is the faster way, but it does not turn arcs into lines.
        if what == "points" or about["geometry_type"] is None:
            frames = _stream_layer(address, how)
        else:
            frames = iter(
                [pyogrio.read_dataframe(address, fid_as_index=True, force_2d=True, **how)]
            )
        for frame in frames:
            for name in set(columns) - set(frame.columns):
                frame[name] = frame.index
            yield frame.rename_axis(None)


def _stream_layer(address: str, how: dict[str, object]) -> Iterator[pd.DataFrame]:
    with pyogrio.open_arrow(address, return_fids=True, use_pyarrow=True, **how) as (about, batches):

        def as_frame(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
            # The feature id comes first, and in GeoJSON may share its name with a field.
            rest = batch.select(range(1, batch.num_columns))
            frame = rest.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            frame.index = batch[0].to_numpy()
            if about["geometry_type"] is None:
                return frame
            shapes = frame.pop(about["geometry_name"] or "wkb_geometry").to_numpy(object)
            shapes = shapely.from_wkb(shapes, on_invalid="ignore")
            return gpd.GeoDataFrame(frame, geometry=shapes, crs=about["crs"])

        yield as_frame(next(batches, None) or batches.schema.empty_table())
        yield from map(as_frame, batches)


def _address(path: Path) -> str:
    """GDAL does not look into the folders of a zip, which is how LION ships."""
    # GDAL may take a relative name for a connection to a server.
    path = path.absolute()
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        inner = [name.partition(".gdb/")[0] + ".gdb" for name in names if ".gdb/" in name]
        inner += [name.rpartition("/")[0] for name in names if name.lower().endswith(".shp")]
        if inner:
            return f"/vsizip/{path.as_posix()}/{inner[0]}"
    if path.suffix.lower() == ".gz":
        return f"/vsigzip/{path.as_posix()}"
    require_plain_name(path, InputError)
    return str(path)


def require_plain_name(path: Path, error: type[StreetMatchError]) -> None:
    """pyogrio parses a path as an address, and would use another file."""
    if not pyogrio.util.vsi_path(str(path)).endswith(str(path)):
        raise error(f"GDAL cannot use the path {path}. Rename it without '!' and ';'.")


def _layers(address: str, chosen: str | None) -> dict[str, str | None]:
    """Each layer's kind of geometry. GDAL lists the same five for every GPX file, empty or not."""
    layers = dict(pyogrio.list_layers(address).tolist())
    if chosen or "track_points" not in layers:
        return layers
    first = {name: pyogrio.raw.read(address, name, columns=[], max_features=1) for name in layers}
    return {name: layers[name] for name in layers if len(first[name][2])} or layers


def _choose_layer(path: Path, layers: dict[str, str | None], what: str, chosen: str | None) -> str:
    if chosen:
        if chosen not in layers:
            raise InputError(f"{path} has no layer '{chosen}'. It has: {', '.join(layers)}.")
        return chosen
    words = _GEOMETRY_WORDS.get(what, ())
    fitting = [name for name, kind in layers.items() if any(w in (kind or "") for w in words)]
    options = fitting or list(layers)
    if not options:
        raise InputError(f"{path} has no layers.")
    found = options[0] if len(options) == 1 else fields.named(options, *_plain_layers(what))
    if found is None:
        advice = f"Name one with --{what}-layer" if words else "Save them alone"
        raise InputError(
            f"It is unclear which layer of {path} holds the {what}: {', '.join(options)}. {advice}."
        )
    return found


def _plain_layers(what: str) -> list[str]:
    return [fields.plain(name) for name in _USUAL_LAYERS[what]]
