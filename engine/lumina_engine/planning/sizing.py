"""Sizes one short list of additions for many infeasible rows at once.

The row that is dearest to cure is cured first, at as few sites as will do. What it gets is then
free to the others, and so on. Afterwards each addition is dropped if the rest can take its place
for less, or else cut to what is still needed. This finds a short list, not the cheapest of all.
"""

from collections.abc import Callable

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

    def __init__(self, study: Study, upgrade: Callable[[Floats], Study]) -> None:
        self._study, self._upgrade = study, upgrade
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

    def shorten(self) -> None:
        for site in self._cheapest_first():
            self._replace_by_the_rest(site)
        for site in self._cheapest_first()[::-1]:
            self._cut_to_need(site)

    def _at_few_sites(self, row: Ints, need: Floats) -> Floats:
        """Spreads a new site's cost over its amount, again and again, until small ones vanish."""
        for _ in range(_REWEIGHTINGS):
            fixed = (self.amounts == 0) * self._site_cost / (need + 0.05 * need.max())
            fewer = self._needs(self.amounts, row, self._prices + fixed)[0]
            if not fewer.max() > 0:
                break
            need = fewer
        return need

    def _replace_by_the_rest(self, site: int) -> None:
        rest = self._without(site)
        prices = self._prices * np.where(rest > 0, 1.0, _RULED_OUT)
        more = self._needs(rest, self._rows, prices).max(axis=0)
        saved = self._prices[site] * self.amounts[site] + self._site_cost
        if not more[rest == 0].any() and self._cost(more) < saved:
            self.amounts = _rounded_up(rest, more)

    def _cut_to_need(self, site: int) -> None:
        rest = self._without(site)
        prices = self._prices * _RULED_OUT
        prices[site] = min(RELATIVE_COST.values()) / _RULED_OUT
        need = self._needs(rest, self._rows, prices).max(axis=0)
        if not np.delete(need, site).any():
            self.amounts = np.minimum(self.amounts, _rounded_up(rest, need))

    def _without(self, site: int) -> Floats:
        return np.where(np.arange(len(self.amounts)) == site, 0.0, self.amounts)

    def _cheapest_first(self) -> Ints:
        chosen = np.flatnonzero(self.amounts)
        return chosen[np.argsort(self._prices[chosen] * self.amounts[chosen], kind="stable")]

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
