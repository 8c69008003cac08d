"""Random walks on a small grid whose streets have known costs."""

import numpy as np
import pandas as pd
from plans import expected, grid

from streetmatch.core.costs.api import fit_costs

STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


class Town:
    """`cost` is by (segment_id, forward), and has nothing to do with length."""

    def __init__(self, size=3, seed=0):
        self.size, self.streets, self.random = size, grid(size), np.random.default_rng(seed)
        index = pd.MultiIndex.from_product([self.streets["id"], (0, 1)])
        self.cost = pd.Series(self.random.uniform(2, 10, len(index)), index)
        self._trips = 0

    def walks(self, count, longest=8):
        paths = []
        for _ in range(count):
            path = [self.random.integers(0, self.size, 2)]
            for _ in range(self.random.integers(1, longest + 1)):
                onward = path[-1] + STEPS
                onward = onward[((onward >= 0) & (onward < self.size)).all(axis=1)]
                path.append(self.random.choice(onward))
            paths.append(path)
        return self.routes(paths)

    def routes(self, paths):
        """Each path is a list of corners. Trips are numbered on from the last ones."""
        rows = [
            (self._trips + trip, seq, *step)
            for trip, path in enumerate(paths)
            for seq, step in enumerate(expected(path))
        ]
        self._trips += len(paths)
        return pd.DataFrame(rows, columns=["trip_id", "seq", "segment_id", "forward"])

    def matrix(self, routes):
        keys = [routes["segment_id"], routes["forward"]]
        counts = pd.crosstab(
            routes["trip_id"], keys, routes.get("share", routes["seq"] * 0 + 1), aggfunc="sum"
        )
        return counts.reindex(columns=self.cost.index).fillna(0).astype(float)

    def totals(self, routes, noise=0.0):
        exact = self.matrix(routes) @ self.cost
        return (exact + self.random.normal(0, noise, len(exact))).rename("total").reset_index()

    def column(self, fit, name="cost"):
        return fit.costs.set_index(["segment_id", "forward"])[name].reindex(self.cost.index)

    def error(self, fit, name="cost"):
        """Mean squared, as the article has it."""
        return ((self.column(fit, name) - self.cost) ** 2).mean()


def learn(town, trips, **options):
    routes = town.walks(trips)
    return fit_costs(town.streets, routes, town.totals(routes, noise=1), **options)


def articles_experiment(town, steps):
    """The errors of single steps, their average, batches of ten, and their average."""
    start = learn(town, 60, strength=0)
    fits = [learn(town, steps * size, update=start, batch_size=size) for size in (1, 10)]
    return [town.error(fit, name) for fit in fits for name in ("latest_cost", "cost")]
