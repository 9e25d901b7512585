"""How a fit reads, as text and as JSON."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.display import counted, listing, paragraph, records, text_table
from itajax.models.constraints import FIXED
from itajax.models.inference.goodness import GoodnessOfFit
from itajax.models.inference.uncertainty import parameter_columns
from itajax.models.problem import METHODS

if TYPE_CHECKING:
    from itajax.models.fit import Fit

_MARKS = {"unidentified": "*", "boundary": "(boundary)", "fixed": "(fixed)", "estimated": ""}


@dataclass(frozen=True)
class FitReport:
    fit: Fit
    goodness: GoodnessOfFit

    @cached_property
    def rates(self) -> list[dict[str, Any]]:
        """Each rate's estimate and status, with its error and interval where these come cheaply."""
        fit, rules = self.fit, self.fit.problem.constraints
        n_rates = len(rules.group)
        has_errors = fit.problem.maximises_likelihood and fit.converged and fit.patterns.is_sample
        if has_errors and fit.is_small:
            columns = parameter_columns(fit, "information", 0.95, 0, 0)
        else:
            loose = rules.wholly(fit.model.graded_rates) | fit.settled
            columns = {
                "parameter": np.array(fit.model.rate_names()),
                "estimate": fit.model.parameters[0],
                "status": np.select(
                    [rules.group == FIXED, loose], ["fixed", "unidentified"], "estimated"
                ),
            }
        return records({name: values[:n_rates] for name, values in columns.items()})

    def to_dict(self) -> dict[str, Any]:
        fit = self.fit
        fields = (
            *("items", "n_parameters", "log_likelihood", "g2", "aic", "bic", "converged"),
            *("passes", "starts", "starts_at_best", "suspect_items"),
        )
        pi = fit.model.parameters[1].tolist()
        return {
            "model": fit.model.kind.lower(),
            "method": fit.problem.method,
            "n_respondents": fit.n,
            **fit.patterns.columns._asdict(),
            **{field: getattr(fit, field) for field in fields},
            **{name: rates.tolist() for name, rates in fit.model.item_columns().items()},
            **({"pi": pi} if pi else {}),
            "rates": self.rates,
            "identifiability": fit.identifiability.to_dict() if fit.is_small else None,
            "goodness_of_fit": self.goodness.to_dict(),
        }

    def summary(self) -> str:
        fit = self.fit
        priors = " with priors" * fit.problem.constraints.has_priors
        heading = f"{fit.model.describe()}, fitted to {counted(fit.n, 'respondent')}"
        heading += f" by {METHODS[fit.problem.method]}{priors}"
        ending = (
            f"yes, in {fit.passes:,} passes"
            if fit.converged
            else f"NO, after {fit.passes:,} passes"
        )
        if fit.starts > 1:
            ending += f"; {fit.starts_at_best} of {fit.starts} starts reached this maximum"
        numbers = (
            f"Log-likelihood  {fit.log_likelihood:,.3f}\n"
            f"AIC, BIC        {fit.aic:,.1f}, {fit.bic:,.1f} "
            f"({counted(fit.n_parameters, 'parameter')})\n"
            f"Converged       {ending}"
        )
        findings = (
            "\n".join(fit.identifiability.lines())
            if fit.is_small
            else paragraph(
                "The model is too large for this summary to include the rank and standard errors. "
                "In Python, see fit.identifiability and fit.standard_errors()."
            )
        )
        return "\n\n".join(
            [
                "\n".join([paragraph(heading), *fit.patterns.columns.lines()]),
                numbers,
                self._table(),
                *map(paragraph, self._cautions()),
                findings,
                self.goodness.summary(),
            ]
        )

    def _table(self) -> str:
        def cell(rate: dict[str, Any]) -> str:
            note = _MARKS[rate["status"]] if rate.get("se") is None else f"({rate['se']:.4f})"
            return f"{rate['estimate']:.4f} {note:<10}"

        cells = list(map(cell, self.rates))
        columns = self.fit.model.rates_by_column(np.array(cells))
        header = [
            "item",
            *(
                f"{name} (SE)".ljust(17) if "se" in self.rates[0] else name.ljust(17)
                for name in columns
            ),
        ]
        return text_table([header, *zip(self.fit.items, *columns.values(), strict=True)])

    def _cautions(self) -> list[str]:
        fit, cautions = self.fit, []
        if any(rate["status"] == "unidentified" for rate in self.rates):
            note = "* Not identified: other values fit equally well."
            if fit.settled.any():
                names = listing(np.array(fit.model.rate_names())[fit.settled])
                note += f" Set as near to the other rates' mean as the fit allows: {names}."
            loose = (
                r["status"] == "unidentified" and not s
                for r, s in zip(self.rates, fit.settled, strict=True)
            )
            if any(list(loose)[: 2 * len(fit.items)]) and not fit.problem.constraints.has_priors:
                note += (
                    " Other such rates are where the search ended: scores on their items are "
                    "uncertain."
                )
            cautions.append(note)
        if fit.suspect_items:
            cautions.append(
                "β + η is 1 or more, so the item is likely miskeyed, misplaced in the structure or "
                f"constant: {listing(fit.suspect_items)}."
            )
        if not fit.converged:
            cautions.append("The fit did not converge, so do not rely on it. Allow more passes.")
        return cautions
