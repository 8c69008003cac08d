"""Read which ways a street may be driven."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from ..errors import InputError
from ..ids import as_text

_COMMON = {"": "both", "both": "both", "forward": "forward", "backward": "backward"}
# The first scheme that knows every code in the layer is used. LION's comes first for LION only,
# because its T means two-way, where Esri's means one-way against the drawing.
LION_SCHEME = {"w": "forward", "a": "backward", "t": "both", "p": "closed", "": "closed"}
_SCHEMES = (
    _COMMON
    | dict.fromkeys(("yes", "y", "true", "1"), "forward")
    | dict.fromkeys(("-1", "reverse"), "backward")
    | dict.fromkeys(("no", "n", "false", "0", "reversible", "alternating"), "both"),
    _COMMON | {"f": "forward", "t": "backward", "b": "both", "n": "closed"},
    _COMMON
    | {"ft": "forward", "tf": "backward", "tw": "both", "b": "both"}
    | {"nv": "closed", "n": "closed"},
    LION_SCHEME,
)


def read_directions(
    values: pd.Series, field: str, own_codes: Mapping[str, str], lion: bool
) -> tuple[pd.Series, str]:
    """Each row's direction (forward, backward, both or closed), and the reading in words."""
    codes = as_text(values).str.lower()
    own = {code.strip().lower(): direction for code, direction in own_codes.items()}
    present = set(codes.unique())
    schemes = [scheme | own for scheme in ((LION_SCHEME,) if lion else ()) + _SCHEMES]
    scheme = min(schemes, key=lambda option: len(present - option.keys()))
    if unknown := sorted(present - scheme.keys()):
        raise InputError(
            f"The streets' one-way field '{field}' has codes that are not understood: "
            f"{', '.join(unknown[:8])}. Say what they mean, as in --oneway-codes "
            f'{unknown[0]}=forward, or use --oneway-field "" to make every street two-way.'
        )
    reading = ", ".join(f"{code.upper() or 'blank'} = {scheme[code]}" for code in sorted(present))
    return codes.map(scheme), f"{field}: {reading}"
