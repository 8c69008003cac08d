"""The styles of a result's layers. Sizes are in millimetres."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsGeometryGeneratorSymbolLayer,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsProperty,
    QgsRendererCategory,
    QgsRendererRange,
    QgsRuleBasedRenderer,
    QgsSimpleLineSymbolLayer,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from . import matchers

COST_ROUTE_COLOURS = {"cheapest": "#d6249f", "shortest": "#e69f00"}
_VIRIDIS = ("#c2df23", "#52c569", "#1e9b8a", "#31688e", "#440154")
_HEAT = ("#fed976", "#fd9a42", "#f0512a", "#bd0026", "#5c0020")
_FIX = "make_point(fix_x, fix_y)"
_BY_MATCHER = f"if(matcher = 'hmm', '{matchers.HMM_COLOUR}', '{matchers.MODEL_COLOUR}')"
_ARROWS_WITHIN_SCALE = 40_000
_MOST_IN_DETAIL, _DETAIL_WITHIN_SCALE = 2000, 5000
_INK = "#1a1a1a"
# Both routes lie right of the way of travel, so that out and back stay apart too.
_OFFSETS = (0.5, 1.25)


def routes(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    offsets = dict(zip(names, _OFFSETS))
    lines = [(n, _route(n, 0.6, offset), matchers.title(n)) for n, offset in offsets.items()]
    _categorize(layer, "matcher", lines)
    if layer.featureCount() > _MOST_IN_DETAIL:
        _simplify_from_afar(layer, names)
    # QGIS's yellow would hide which matcher a selected route belongs to.
    selected = _route(names[0], 0.75, 0)
    line, arrows = selected.symbolLayers()
    _follow(line, "StrokeColor", _BY_MATCHER)
    _follow(arrows.subSymbol().symbolLayer(0), "FillColor", _BY_MATCHER)
    arrows.subSymbol().symbolLayer(0).setStrokeColor(QColor(_INK))
    selected.insertSymbolLayer(0, _line(_INK, 1.25).takeSymbolLayer(0))
    for part in selected.symbolLayers():
        _follow(part, "Offset", f"if(matcher = 'hmm', {offsets.get('hmm', 0)}, {_OFFSETS[0]})")
    layer.selectionProperties().setSelectionSymbol(selected)
    layer.selectionProperties().setSelectionRenderingMode(Qgis.SelectionRenderingMode.CustomSymbol)


def points(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    dots = [(n, _marker("circle", matchers.colour(n), 1.6), matchers.title(n)) for n in names]
    _categorize(layer, "matcher", dots)


def trip_fixes(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """Each raw fix, linked to where each matcher put it."""
    link = _line("#555555", 0.3)
    _follow(link.symbolLayer(0), "StrokeColor", _BY_MATCHER)
    fix = _marker("circle", "white", 2, outline_color=_INK, outline_width="0.35")
    symbol = _marker("circle", "#555555", 1.1, outline_style="no")
    _follow(symbol.symbolLayer(0), "FillColor", _BY_MATCHER)
    symbol.appendSymbolLayer(_generated(f"make_line({_FIX}, $geometry)", "Line", link))
    symbol.appendSymbolLayer(_generated(_FIX, "Marker", fix))
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))


def unmatched(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    kinds = [
        ("off_network", _marker("diamond", "#cc79a7", 2.6), "Off the network"),
        ("outlier", _marker("cross_fill", "#d55e00", 2.8, angle="45"), "Outlier"),
    ]
    _categorize(layer, "status", kinds)


def corrections(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    kinds = [
        ("pin", _marker("square", "#009e73", 3.2), "Pinned fix"),
        ("via", _marker("star", "#009e73", 5), "Via point"),
        ("ignore", _marker("cross_fill", _INK, 3.6, angle="45"), "Ignored fix"),
    ]
    _categorize(layer, "kind", kinds)


def disagreements(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_line("#f0e442", 4)))
    layer.setOpacity(0.6)


def street_trips(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    lines = [_line(c, 0.4 + 0.25 * i, 0.5 + 0.125 * i) for i, c in enumerate(_VIRIDIS)]
    labels = ("1", "2 to 4", "5 to 19", "20 to 99", "100 or more")
    _graduate(layer, "trips", (1, 4, 19, 99), lines, labels)


def street_speed(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    lines = [_line(colour, 0.8, 0.6) for colour in reversed(_VIRIDIS)]
    limits = (10, 20, 30, 50)
    _graduate(layer, "median_speed_kmh", limits, lines, _labels(limits, "km/h"))


def street_error(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    limits = (5, 10, 20, 40)
    lines = [_line(colour, 1.1) for colour in _HEAT]
    _graduate(layer, "mean_error_m", limits, lines, _labels(limits, "m"))


def costs(layer: QgsVectorLayer, limits: Sequence[float], as_speeds: bool) -> None:
    """Classes of cost per kilometre, right of the way of travel. Grey was never driven."""
    if as_speeds:
        speeds = sorted({max(round(3600 / limit), 1) for limit in limits})
        edges = [3600 / speed for speed in reversed(speeds)]
        titles = _spans(speeds, "km/h")[::-1]
    else:
        edges = sorted({float(f"{limit:.3g}") for limit in limits})
        titles = _spans(edges, "per km")
    colours = [*_VIRIDIS[: len(edges)], _VIRIDIS[-1]]
    rules = [("trips = 0", _line("#b4b9bf", 0.25, 0.4), "Never driven")]
    for low, high, colour, title in zip((-1, *edges), (*edges, 1e300), colours, titles):
        test = f"trips > 0 AND cost_per_km > {low} AND cost_per_km <= {high}"
        symbol = _line(colour, 0.8, 0.55)
        arrows = _arrows(colour, 3.2, 0.55, _ARROWS_WITHIN_SCALE // 4)
        arrows.setPlacements(Qgis.MarkerLinePlacement.CentralPoint)
        symbol.appendSymbolLayer(arrows)
        rules.insert(-1, (test, symbol, title))
    dots = _line("white", 0.25, 0.55)
    dashes = {"line_color": _INK, "line_width": "0.25", "offset": "0.55", "line_style": "dot"}
    dots.appendSymbolLayer(QgsSimpleLineSymbolLayer.create(dashes))
    rules.append(("status = 'together'", dots, "Only driven together"))
    root = QgsRuleBasedRenderer.Rule(None)
    for test, symbol, title in rules:
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, test, title))
    layer.setRenderer(QgsRuleBasedRenderer(root))


def cost_routes(layer: QgsVectorLayer) -> None:
    """Side by side, so that both show where they coincide."""
    kinds = []
    for (kind, colour), offset in zip(COST_ROUTE_COLOURS.items(), (0.75, -0.75)):
        symbol = _line("white", 1.9, offset)
        symbol.appendSymbolLayer(_line(colour, 1.2, offset).takeSymbolLayer(0))
        symbol.appendSymbolLayer(_arrows(colour, 5, offset, 10 * _ARROWS_WITHIN_SCALE))
        kinds.append((kind, symbol, kind.capitalize()))
    _categorize(layer, "route", kinds)


def sample_streets(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_line("#b4b9bf", 0.35)))


def sample_points(layer: QgsVectorLayer) -> None:
    layer.setRenderer(QgsSingleSymbolRenderer(_marker("circle", "#5f6368", 1, outline_style="no")))


def _simplify_from_afar(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """Plain lines, one pixel wide, are drawn over four times as fast as offset ones with arrows."""
    renderer = QgsRuleBasedRenderer.convertFromRenderer(layer.renderer())
    for name, near in zip(names, renderer.rootRule().children()):
        far, line = near.clone(), _line(matchers.colour(name), 0.26)
        line.symbolLayer(0).setRenderingPass(int(name != "hmm"))
        far.setSymbol(line)
        far.setLabel(f"{near.label()}, from afar")
        far.setMaximumScale(_DETAIL_WITHIN_SCALE)
        near.setMinimumScale(_DETAIL_WITHIN_SCALE)
        renderer.rootRule().appendChild(far)
    layer.setRenderer(renderer)


def _route(matcher: str, width: float, offset: float) -> QgsLineSymbol:
    symbol = _line(matchers.colour(matcher), width, offset)
    arrows = _arrows(matchers.colour(matcher), 5.5 * width, offset, _ARROWS_WITHIN_SCALE)
    _follow(arrows, "OffsetAlongLine", "if(matcher = 'hmm', 30, 8)")
    symbol.appendSymbolLayer(arrows)
    return symbol


def _arrows(colour: str, size: float, offset: float, within_scale: int) -> QgsMarkerLineSymbolLayer:
    arrows = QgsMarkerLineSymbolLayer(True, 44)
    arrows.setSubSymbol(_marker("filled_arrowhead", colour, size, offset="0.8,0"))
    arrows.setOffset(offset)
    _follow(arrows, "LayerEnabled", f"coalesce(@map_scale, 0) < {within_scale}")
    return arrows


def _line(colour: str, width: float, offset: float = 0) -> QgsLineSymbol:
    look = {"line_color": colour, "line_width": str(width), "offset": str(offset)}
    return QgsLineSymbol.createSimple({**look, "capstyle": "round", "joinstyle": "round"})


def _marker(shape: str, colour: str, size: float, **more: str) -> QgsMarkerSymbol:
    look = {"name": shape, "color": colour, "size": str(size), "outline_color": "white"}
    return QgsMarkerSymbol.createSimple({**look, "outline_width": "0.15", **more})


def _generated(expression: str, kind: str, symbol: Any) -> QgsSymbolLayer:
    generator = QgsGeometryGeneratorSymbolLayer.create(
        {"geometryModifier": expression, "SymbolType": kind}
    )
    generator.setSubSymbol(symbol)
    return generator


def _follow(symbol_layer: QgsSymbolLayer, name: str, expression: str) -> None:
    # QGIS 3.36 dropped the prefix from these names.
    keys = QgsSymbolLayer.Property
    key = getattr(keys, name if hasattr(keys, name) else f"Property{name}")
    symbol_layer.setDataDefinedProperty(key, QgsProperty.fromExpression(expression))


def _categorize(layer: QgsVectorLayer, field: str, kinds: list[tuple[str, Any, str]]) -> None:
    categories = [QgsRendererCategory(*kind) for kind in kinds]
    layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))


def _labels(limits: Sequence[int], unit: str) -> list[str]:
    return [*(f"up to {limit} {unit}" for limit in limits), f"over {limits[-1]} {unit}"]


def _spans(edges: Sequence[float], unit: str) -> list[str]:
    between = (f"{low:g} to {high:g}" for low, high in zip(edges, edges[1:]))
    return [f"{span} {unit}" for span in (f"up to {edges[0]:g}", *between, f"over {edges[-1]:g}")]


def _graduate(
    layer: QgsVectorLayer,
    field: str,
    limits: Sequence[int],
    symbols: Sequence[QgsLineSymbol],
    labels: Sequence[str],
) -> None:
    """Fixed classes, so that two results can be compared by eye."""
    edges = (0, *limits, 1e9)
    ranges = [QgsRendererRange(edges[i], edges[i + 1], symbols[i], t) for i, t in enumerate(labels)]
    layer.setRenderer(QgsGraduatedSymbolRenderer(field, ranges))
