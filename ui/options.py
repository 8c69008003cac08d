"""The choices of matching and training, as the dock and Processing both word them."""

from __future__ import annotations

import re

from ..core.errors import InputError

MATCHERS = {"both": "Model and HMM", "transformer": "Model", "hmm": "HMM"}
DEVICES = {"auto": "GPU if there is one", "cpu": "CPU", "cuda": "GPU (CUDA)"}
DATE_ORDERS = {"": "Ask if unclear", "day-first": "Day first", "month-first": "Month first"}
ARCHITECTURES = {
    "lattice": "Lattice transformer",
    "seq2seq": "Seq2seq (the paper's transformer)",
    "bigru": "BiGRU (the paper's baseline)",
}
SIZES = {"tiny": "Tiny", "small": "Small", "medium": "Medium", "paper": "The paper's (needs a GPU)"}
LABELS = {
    "reference": "Reference routes",
    "hmm": "The HMM's routes",
    "simulated": "Simulated trips",
}
FIELDS = {
    "trip": "Trip field",
    "time": "Time field",
    "date": "Date field",
    "segment_id": "Street id field",
    "oneway": "One-way field",
}
TITLES = {
    **{f"{role}_field": title for role, title in FIELDS.items()},
    "matcher": "Matchers",
    "model": "Model",
    "device": "Device",
    "threads": "Threads",
    "time_zone": "Time zone",
    "date_order": "Date order",
    "carry": "Carry fields",
    "oneway_codes": "One-way codes",
    "totals_field": "Totals field",
    "totals": "Totals",
    "intercept": "Fixed part",
    "rating": "Top mark",
    "tie_directions": "One cost for both directions",
    "bands": "Time bands",
    "strength": "Strength of the prior",
    "update": "Fit to update",
    "half_life": "Half-life",
}
_OPTION = re.compile(rf"--({'|'.join(TITLES).replace('_', '-')})\b")
STREET_FIELDS = ("segment_id", "oneway")
HELP = {
    "trip": "Tells trips apart. With none, all points are one trip.",
    "time": "Orders each trip's points. With none, the layer's order is used.",
    "date": "Needed only if the time field holds just the time of day.",
    "segment_id": "Copied to the result as segment_id. With none, the feature id is used.",
    "oneway": "Says which way a street may be driven. With none, all streets are two-way.",
    "oneway_codes": "What unusual codes mean: forward, backward, both or closed.",
    "lattice": "Goes on from the bundled transformer, and learns this city's GPS errors and "
    "driving habits. It still works on other streets.",
    "seq2seq": "Translates grid cells into streets. It learns from nothing, so it needs many "
    "trips, and works only on the streets that it was trained on.",
    "bigru": "The recurrent network that the paper compares with. It too works only on the "
    "streets that it was trained on.",
    "interval": "The time between the fixes that the model will be given. Traces that the HMM "
    "labels are thinned to it, and simulated trips are sampled at it.",
    "model": "A model file to use in the place of the bundled transformer.",
    "threads": "How many cores to use. All of them if left empty.",
    "time_zone": "The zone of times that have no offset.",
    "carry": "Fields of the points to copy to each route, such as a vehicle or an agency.",
    "reference": "Known routes to measure accuracy against: a table of trip_id, seq, segment_id "
    "and forward, or lines with a trip id.",
}


def in_qgis_words(message: str) -> str:
    """The engine's messages name options of the command line, such as --date-order."""
    message = message.replace("--points-crs", "Layer > Add Layer > Add Delimited Text Layer")
    message = re.sub(r'--(\w+)-field ""', r"no \1 field", message)
    return _OPTION.sub(
        lambda option: f"the '{TITLES[option[1].replace('-', '_')]}' option", message
    )


def oneway_codes(text: str) -> dict[str, str]:
    """Read "F=forward, T=backward"."""
    pairs = [item.rpartition("=") for item in text.split(",") if item.strip()]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"Write one-way codes like 'F=forward, T=backward', not '{text}'.")
    return {code.strip(): meaning.strip().lower() for code, _, meaning in pairs}
