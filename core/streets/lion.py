"""What is particular to LION, New York City's street base map."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ..compiled import Array
from ..ids import as_text, join_keys

DEFAULT_SPEED_MPH = 25.0
_GROUND = "M"


def is_drivable(rows: pd.DataFrame) -> Array:
    """Apply each condition whose field exists: exports and old releases lack some."""
    conditions = (
        ("featuretyp", ("0", "6", "A", "C"), True),
        ("segmenttyp", ("G", "F"), False),
        ("rwtype", ("5", "6", "7", "12", "14"), False),
        ("status", ("2",), True),
    )
    keep = np.ones(len(rows), bool)
    for role, codes, wanted in conditions:
        if role in rows:
            keep &= join_keys(rows[role]).str.upper().isin(codes).to_numpy() == wanted
    return keep


def is_kept_repeat(rows: pd.DataFrame, lines: Array) -> Array:
    """One row for each SegmentID, whatever the order of rows: the ordinary one if there is one."""
    ids = join_keys(rows["segment_id"])
    is_kept = ~ids.duplicated(keep=False).to_numpy()
    repeats = np.flatnonzero(~is_kept)
    order = pd.DataFrame({"id": ids.array[repeats]}, repeats)
    for role in ("specaddr", "from_node", "oneway", "name"):
        if role in rows:
            order[role] = as_text(rows[role].iloc[repeats]).array
    start = shapely.get_point(shapely.get_geometry(lines[repeats], 0), 0)
    order["x"], order["y"] = shapely.get_x(start), shapely.get_y(start)
    is_kept[order.sort_values(list(order.columns)).drop_duplicates("id").index] = True
    return np.asarray(is_kept)


def levels(values: pd.Series) -> Array:
    """A to Z as numbers; no level counts as the ground."""
    letters = as_text(values).str.upper()
    codes, found = pd.factorize(letters.where(letters.str.fullmatch("[A-Z]"), _GROUND))
    return np.array([ord(letter) for letter in found])[codes]


def split_by_level(node: Array, level: Array, arrives: Array, leaves: Array) -> Array:
    """Renumber the nodes of line ends so that an overpass does not meet the street below.

    A level on which a road could not go on, or could not be reached, joins another level.
    """
    ends = pd.DataFrame({"node": node, "level": level, "arrives": arrives, "leaves": leaves})
    by_deck = ends.groupby(["node", "level"])
    decks = by_deck.agg(
        ends=("level", "size"), arrives=("arrives", "any"), leaves=("leaves", "any")
    )
    decks = decks.reset_index()
    cut = ((decks["ends"] == 1) | ~decks["arrives"] | ~decks["leaves"]).to_numpy()
    deck_node, deck_level = decks["node"].to_numpy(), decks["level"].to_numpy()
    joined = np.arange(len(decks))
    for deck in np.flatnonzero(cut & decks["node"].duplicated(keep=False).to_numpy()):
        others = np.arange(*np.searchsorted(deck_node, [deck_node[deck], deck_node[deck] + 1]))
        if cut[others].sum() > 1:
            joined[deck] = others[cut[others]][0]
        else:
            others = others[others != deck]
            joined[deck] = others[np.abs(deck_level[others] - deck_level[deck]).argmin()]
    return joined[by_deck.ngroup().to_numpy()]
