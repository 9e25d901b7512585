"""How a fit reads, as text and as JSON."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from itajax.display import Plain, attributes, counted, listing, paragraph, records
from itajax.models.fitting.problem import METHODS
from itajax.models.fitting.solution import Solution
from itajax.models.inference.goodness import GoodnessOfFit
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.parameters import tables
from itajax.models.parameters.blocks import ERRORS, FIXED
from itajax.models.units.base import Arrays

_MARKS = {"unidentified": "*", "boundary": "(boundary)", "fixed": "(fixed)", "estimated": ""}


@dataclass(frozen=True)
class FitReport:
    uncertainty: Uncertainty
    goodness: GoodnessOfFit

    @property
    def _fit(self) -> Solution:
        return self.uncertainty.fit

    @cached_property
    def rates(self) -> dict[str, list[Plain]]:
        """By block, each estimate and status, with its error and interval where these are cheap."""
        fit = self._fit
        blocks = [block for block in fit.model.blocks if block.over != "states"]
        if fit.problem.maximises_likelihood and fit.converged and self.uncertainty.is_cheap:
            with_errors = self.uncertainty.by_block()
            return {block.name: records(with_errors[block.name]) for block in blocks}
        layout = fit.problem.layout
        flags = fit.model.graded_errors() | fit.settled
        is_loose = layout.free_groups_within(dict(zip(ERRORS, flags, strict=True)))
        rates = {}
        for name, labels in tables.entry_names(blocks, fit.model.units).items():
            is_fixed = layout.blocks[name].group == FIXED
            status = np.select([is_fixed, is_loose[name]], ["fixed", "unidentified"], "estimated")
            estimate = fit.model.parameters[name]
            rates[name] = records({"parameter": labels, "estimate": estimate, "status": status})
        return rates

    @property
    def rates_by_item(self) -> Arrays:
        model = self._fit.model
        by_block = {name: np.array(rates) for name, rates in self.rates.items()}
        return tables.by_noun(by_block, model.blocks, model.units)["item"]

    def to_dict(self, with_maximum: bool = True) -> Plain:
        """G², AIC and BIC of a smoothed fit take another search: `with_maximum` allows that."""
        fit = self._fit
        uncertainty = self.uncertainty
        of_maximum = "g2", "aic", "bic"
        identifiability = uncertainty.identifiability.to_dict() if uncertainty.is_cheap else None
        return {
            "model": fit.model.kind,
            "method": fit.problem.method,
            "n_respondents": fit.n,
            **fit.patterns.columns._asdict(),
            "items": fit.model.items,
            "skills": fit.model.skills,
            "changes": fit.changes and asdict(fit.changes),
            **attributes(fit, ("n_parameters", "log_likelihood", "converged", "status", "passes")),
            **attributes(fit, ("starts", "starts_at_best", "suspect_items")),
            **(attributes(fit, of_maximum) if with_maximum else dict.fromkeys(of_maximum)),
            **attributes(fit.model, fit.model.parameters),
            "rates": [rate for block in self.rates.values() for rate in block],
            "identifiability": identifiability,
            "goodness_of_fit": self.goodness.to_dict(with_maximum),
            "item_fit": uncertainty.item_fit.to_records(),
            "cautions": self._cautions(),
        }

    def summary(self) -> str:
        rank = paragraph(
            "The model is too large for this summary to include the rank and standard errors. "
            "In Python, see fit.identifiability and fit.standard_errors()."
        )
        if self.uncertainty.is_cheap:
            rank = "\n".join(self.uncertainty.identifiability.lines())
        cautions = map(paragraph, self._cautions())
        top = self._heading(), self._figures(), self._table()
        return "\n\n".join([*top, *cautions, rank, self.goodness.summary()])

    def _heading(self) -> str:
        fit = self._fit
        method = METHODS[fit.problem.method]
        if fit.problem.layout.has_priors and fit.without_smoothing is None:
            method += " with priors"
        title = f"{fit.model.describe()}, fitted to {counted(fit.n, 'respondent')} by {method}"
        assumptions = [*fit.patterns.columns.lines(), *fit.model.units.direction()]
        changes = fit.changes.lines() if fit.changes else []
        return "\n".join([paragraph(title), *assumptions, *changes])

    def _figures(self) -> str:
        fit = self._fit
        is_smoothed = fit.maximised is not fit
        at_most = f" ({fit.maximised.log_likelihood:,.3f} without smoothing)" if is_smoothed else ""
        ending = f"{'yes, in' if fit.converged else 'NO, after'} {fit.passes:,} passes"
        if fit.starts > 1:
            ending += f"; {fit.starts_at_best} of {fit.starts} starts reached this maximum"
        size = counted(fit.n_parameters, "parameter")
        lines = [
            f"Log-likelihood  {fit.log_likelihood:,.3f}{at_most}",
            f"AIC, BIC        {fit.aic:,.1f}, {fit.bic:,.1f} ({size})",
            f"Converged       {ending}",
        ]
        if is_smoothed and not fit.maximised.converged:
            lines.append(
                "The search without smoothing did not converge, so AIC and BIC are too high."
            )
        return "\n".join(lines)

    def _table(self) -> str:
        def cell(rate: Plain) -> str:
            note = _MARKS[rate["status"]] if rate.get("se") is None else f"({rate['se']:.4f})"
            return f"{rate['estimate']:.4f} {note:<10}"

        cells = {name: list(map(cell, rates)) for name, rates in self.rates.items()}
        titles = {
            name: (f"{name} (SE)" if "se" in rates[0] else name).ljust(17)
            for name, rates in self.rates.items()
        }
        return tables.as_text(cells, self._fit.model.blocks, self._fit.model.units, titles)

    def _cautions(self) -> list[str]:
        fit = self._fit
        cautions = [*self.uncertainty.item_fit.findings().values(), *fit.model.units.cautions()]
        is_loose = {
            name: [rate["status"] == "unidentified" for rate in rates]
            for name, rates in self.rates.items()
        }
        if any(map(any, is_loose.values())):
            cautions.append(self._on_unidentified(np.array([is_loose[name] for name in ERRORS])))
        if fit.suspect_items:
            cautions.append(
                "β + η is 1 or more, so the item is likely miskeyed, misplaced in the structure or "
                f"constant: {listing(fit.suspect_items)}."
            )
        return cautions if fit.converged else [*cautions, f"{fit.status.advice} Do not rely on it."]

    def _on_unidentified(self, loose_errors: np.ndarray) -> str:
        fit = self._fit
        sentences = ["* Not identified: other values fit equally well."]
        if fit.problem.method == "map":
            sentences.append("The smoothing keeps these near the others of their kind.")
        if fit.settled.any():
            names = np.array([[rate["parameter"] for rate in self.rates[name]] for name in ERRORS])
            settled = listing(names[fit.settled])
            sentences.append(f"Set as near to the other rates' mean as the fit allows: {settled}.")
        if (loose_errors & ~fit.settled).any() and not fit.problem.layout.has_priors:
            sentences.append(
                "Other such rates are where the search ended: scores on their items are uncertain."
            )
        return " ".join(sentences)
