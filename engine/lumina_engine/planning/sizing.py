"""Sizes one short list of additions for many infeasible rows at once.

The row that is dearest to cure is cured first, at as few sites as will do. What it gets is then
free to the others, and so on. Afterwards each addition is dropped if the rest can take its place
for less, or else cut to what is still needed. This finds a short list, not the cheapest of all.
"""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from lumina_engine.arrays import Floats, Ints
from lumina_engine.planning.additions import RELATIVE_COST
from lumina_engine.solver.circuit import Circuit
from lumina_engine.solver.problems.reinforcement import Addition, Reinforcement, prices_of, sites
from lumina_engine.study.definition import Study

SITE_COST = 0.2  # of building anything at one more site, in per unit of reactive power
RESERVE = 1.02  # so that the worst row is not left exactly at its limit
_RULED_OUT = 30.0  # a factor on a price; an infinite one could leave the solver nothing to find
_REWEIGHTINGS = 3


class Sizing:
    """`amounts` has one entry for each site. `upgrade` gives the study with some amounts built."""

    def __init__(
        self, study: Study, upgrade: Callable[[Floats], Study], pool: Executor, jobs: int
    ) -> None:
        self._study, self._upgrade, self._pool, self._jobs = study, upgrade, pool, jobs
        self._prices = prices_of(study.intact, RELATIVE_COST)
        self._site_cost = SITE_COST * Circuit(study.intact).base
        self._rows = np.empty(0, dtype=np.int64)
        self.amounts = np.zeros(len(self._prices))

    def cover(self, rows: Ints) -> None:
        """Enlarges the list to cure these rows too, but for any that no addition cures."""
        if (rating := self._study.conditions(rows).rating) is not None:
            # The sweep gives these ratings in MVA, so a higher one in the case changes nothing.
            uprated = np.flatnonzero(sites(self._study.intact)[0] == Addition.UPRATE)
            self._prices[uprated[(rating != 1).any(axis=0)]] = np.inf
        self._rows = np.union1d(self._rows, rows)
        while len(rows):
            needs = self._needs(self.amounts, rows, self._prices)
            self._rows = np.setdiff1d(self._rows, rows[np.isnan(needs[:, 0])])
            cost = np.nan_to_num(self._cost(needs))
            if not cost.any():
                return
            worst = cost.argmax()
            self.amounts = _rounded_up(
                self.amounts, self._at_few_sites(rows[[worst]], needs[worst])
            )
            rows = np.delete(rows, np.r_[worst, np.flatnonzero(cost == 0)])

    def shorten(self, among: Ints, report: Callable[[int, int], None]) -> None:
        """Drops or cuts the additions at these sites. `report` gets the steps done, and all."""
        among = among[np.argsort(self._prices[among] * self.amounts[among], kind="stable")]
        steps = [(self._replaced_by_the_rest, site) for site in among]
        steps += [(self._cut_to_need, site) for site in among[::-1]]
        uses, done = self.uses(self._rows), 0
        while done < len(steps):
            report(done, len(steps))
            is_covered = (uses <= self.amounts).all(axis=1)
            # Side by side, on the chance that those before change nothing.
            tries = [
                self._pool.submit(step, site, self._rows[(uses[:, site] > 0) | ~is_covered])
                for step, site in steps[done : done + self._jobs]
            ]
            for amounts in [one.result() for one in tries]:
                done += 1
                if (amounts != self.amounts).any():
                    self.amounts = amounts
                    break

    def uses(self, rows: Ints) -> Floats:
        """[row, site]: a cheap cure for each row at the sites on the list; NaN if it needs others.

        Where it lies within the amounts, the row does not miss an addition that it leaves unused.
        """
        is_listed = self.amounts > 0
        prices = self._prices * np.where(is_listed, 1.0, _RULED_OUT)
        uses = self._needs(np.zeros_like(self.amounts), rows, prices)
        uses[uses[:, ~is_listed].any(axis=1)] = np.nan
        return uses

    def without(self, site: int) -> Floats:
        return np.where(np.arange(len(self.amounts)) == site, 0.0, self.amounts)

    def _at_few_sites(self, row: Ints, need: Floats) -> Floats:
        """Spreads a new site's cost over its amount, again and again, until small ones vanish."""
        for _ in range(_REWEIGHTINGS):
            fixed = (self.amounts == 0) * self._site_cost / (need + 0.05 * need.max())
            fewer = self._needs(self.amounts, row, self._prices + fixed)[0]
            if not fewer.max() > 0 or np.allclose(fewer, need, rtol=1e-3):
                break
            need = fewer
        return need

    def _replaced_by_the_rest(self, site: int, rows: Ints) -> Floats:
        rest = self.without(site)
        prices = self._prices * np.where(rest > 0, 1.0, _RULED_OUT)
        more = self._needs(rest, rows, prices).max(axis=0, initial=0)
        saved = self._prices[site] * self.amounts[site] + self._site_cost
        is_cheaper = not more[rest == 0].any() and self._cost(more) < saved
        return _rounded_up(rest, more) if is_cheaper else self.amounts

    def _cut_to_need(self, site: int, rows: Ints) -> Floats:
        if not self.amounts[site]:
            return self.amounts
        rest = self.without(site)
        prices = self._prices * _RULED_OUT
        prices[site] = min(RELATIVE_COST.values()) / _RULED_OUT
        need = self._needs(rest, rows, prices).max(axis=0, initial=0)
        if np.delete(need, site).any():
            return self.amounts
        return np.minimum(self.amounts, _rounded_up(rest, need))

    def _cost(self, amounts: Floats) -> Floats:
        return amounts @ np.where(np.isfinite(self._prices), self._prices, 0.0)

    def _needs(self, built: Floats, rows: Ints, prices: Floats) -> Floats:
        """[row, site]: the cheapest further additions for each row on its own."""
        study, needs = self._upgrade(built), np.empty((len(rows), len(prices)))
        is_outage = study.is_outage(rows)
        for network, which in ((study.intact, ~is_outage), (study.emergency, is_outage)):
            if which.any():
                conditions = study.conditions(rows[which])
                circuit = Circuit(network, ratings_vary=conditions.rating is not None)
                needs[which] = Reinforcement(circuit, prices).solve(conditions)
        return needs


def _rounded_up(built: Floats, more: Floats) -> Floats:
    """With the reserve, to two significant figures."""
    amounts, grown = built.copy(), more > 0
    wanted = (built + more)[grown] * RESERVE
    step = 10.0 ** (np.floor(np.log10(wanted)) - 1)
    amounts[grown] = np.round(np.ceil(wanted / step) * step, 12)
    return amounts
