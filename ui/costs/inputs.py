"""What a fit is made from, as the dock and Processing both hand it to the engine."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...core.costs.options import CostOptions, totals_fields
from ...core.settings import Settings
from ..engine.client import Progress
from ..inputs import Snapshot, export_routes, export_streets, part

HELP = {
    "totals": "A table of trip_id and one number for each trip, such as a fare, fuel or a rating. "
    "Without it, the costs are travel times.",
    "intercept": "Each total has a part that no street explains, as a fare has its flag fall.",
    "rating": "A trip then costs its shortfall from this mark, times its kilometres.",
    "tie_directions": "Trips in either direction then count for both.",
    "bands": "The times of day at which bands begin, such as 7, 10, 16, 19:30. "
    "Each band has its own costs.",
    "update": "The fit takes these trips without its old ones, and keeps its options. "
    "It is left as it is, and the outcome is a new fit.",
    "half_life": "In an update, a trip counts half after this many later ones.",
}


@dataclass
class CostInputs:
    streets: Snapshot
    routes: Snapshot | Path  # a path is a whole match result
    settings: Settings
    options: CostOptions
    totals: Snapshot | None = None
    points: Snapshot | None = None
    update: Path | None = None

    def export(self, folder: Path, progress: Progress) -> dict[str, Any]:
        """The arguments of the engine's `fit_costs`, but for its output."""
        streets, settings = export_streets(self.streets, self.settings, part(progress, 0, 0.5))
        routes, points = (
            export_routes(source, folder, progress) if isinstance(source, Snapshot) else source
            for source in (self.routes, self.points)
        )
        options, totals = asdict(self.options), None
        if self.totals is not None:
            used = totals_fields(self.totals.fields.names(), self.options.totals_field)
            totals = self.totals.write(
                folder / "totals.gpkg", used, lambda _: progress(1, "Reading totals")
            )
            options["totals_field"] = used[1]
        files = {"routes": routes, "points": points, "totals": totals, "update": self.update}
        return {"streets": streets, **files, "settings": asdict(settings), "options": options}
