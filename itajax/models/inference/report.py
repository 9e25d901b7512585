"""How a fit reads, as text and as JSON."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from itajax.display import counted, listing, paragraph, records
from itajax.models.fitting.problem import METHODS
from itajax.models.inference.goodness import GoodnessOfFit
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.parameters.blocks import ERRORS, FIXED

_MARKS = {"unidentified": "*", "boundary": "(boundary)", "fixed": "(fixed)", "estimated": ""}


@dataclass(frozen=True)
class FitReport:
    uncertainty: Uncertainty
    goodness: GoodnessOfFit

    @cached_property
    def rates(self) -> dict[str, list[dict[str, Any]]]:
        """By block, each estimate and status, with its error and interval where these are cheap."""
        fit, layout = self.uncertainty.fit, self.uncertainty.fit.problem.layout
        names = fit.model.parameter_names(with_states=False)
        has_errors = fit.problem.maximises_likelihood and fit.converged
        if has_errors and self.uncertainty.is_cheap:
            return {k: records(x) for k, x in self.uncertainty.by_block().items() if k in names}
        flags = fit.model.graded_errors() | fit.settled
        found, loose = {}, layout.free_groups_within(dict(zip(ERRORS, flags, strict=True)))
        for name, labels in names.items():
            kinds = [layout.blocks[name].group == FIXED, loose[name]]
            columns = {"parameter": np.array(labels), "estimate": fit.model.parameters[name]}
            status = np.select(kinds, ["fixed", "unidentified"], "estimated")
            found[name] = records(columns | {"status": status})
        return found

    @property
    def rates_by_item(self) -> dict[str, np.ndarray]:
        return self.uncertainty.fit.model.tables(self.rates)["item"]

    def to_dict(self, with_maximum: bool = True) -> dict[str, Any]:
        """G², AIC and BIC of a smoothed fit take another search: `with_maximum` allows that."""
        fit, uncertainty = self.uncertainty.fit, self.uncertainty
        fields = (
            *("n_parameters", "log_likelihood", "converged", "status"),
            *("passes", "starts", "starts_at_best", "suspect_items"),
        )
        return {
            "model": fit.model.kind,
            "method": fit.problem.method,
            "n_respondents": fit.n,
            **fit.patterns.columns._asdict(),
            "items": fit.model.items,
            "skills": fit.model.skills,
            "changes": fit.changes and asdict(fit.changes),
            **{field: getattr(fit, field) for field in fields},
            **{k: getattr(fit, k) if with_maximum else None for k in ("g2", "aic", "bic")},
            **{name: getattr(fit.model, name).tolist() for name in fit.model.parameters},
            "rates": [rate for block in self.rates.values() for rate in block],
            "identifiability": uncertainty.identifiability.to_dict()
            if uncertainty.is_cheap
            else None,
            "goodness_of_fit": self.goodness.to_dict(with_maximum),
            "item_fit": uncertainty.item_fit.to_records(),
            "cautions": self._cautions(),
        }

    def summary(self) -> str:
        fit = self.uncertainty.fit
        heading = f"{fit.model.describe()}, fitted to {counted(fit.n, 'respondent')} by "
        heading += METHODS[fit.problem.method]
        is_smoothed = fit.maximised is not fit
        heading += " with priors" if fit.problem.layout.has_priors and not is_smoothed else ""
        at_most = f" ({fit.maximised.log_likelihood:,.3f} without smoothing)" if is_smoothed else ""
        ending = f"{'yes, in' if fit.converged else 'NO, after'} {fit.passes:,} passes"
        if fit.starts > 1:
            ending += f"; {fit.starts_at_best} of {fit.starts} starts reached this maximum"
        numbers = (
            f"Log-likelihood  {fit.log_likelihood:,.3f}{at_most}\n"
            f"AIC, BIC        {fit.aic:,.1f}, {fit.bic:,.1f} "
            f"({counted(fit.n_parameters, 'parameter')})\n"
            f"Converged       {ending}"
        )
        if is_smoothed and not fit.maximised.converged:
            numbers += (
                "\nThe search without smoothing did not converge, so AIC and BIC are too high."
            )
        findings = paragraph(
            "The model is too large for this summary to include the rank and standard errors. "
            "In Python, see fit.identifiability and fit.standard_errors()."
        )
        if self.uncertainty.is_cheap:
            findings = "\n".join(self.uncertainty.identifiability.lines())
        changes = fit.changes.lines() if fit.changes else []
        direction = fit.model.units.direction()
        top = "\n".join([paragraph(heading), *fit.patterns.columns.lines(), *direction, *changes])
        cautions = map(paragraph, self._cautions())
        return "\n\n".join(
            [top, numbers, self._table(), *cautions, findings, self.goodness.summary()]
        )

    def _table(self) -> str:
        def cell(rate: dict[str, Any]) -> str:
            note = _MARKS[rate["status"]] if rate.get("se") is None else f"({rate['se']:.4f})"
            return f"{rate['estimate']:.4f} {note:<10}"

        titles = {k: (f"{k} (SE)" if "se" in x[0] else k).ljust(17) for k, x in self.rates.items()}
        cells = {name: list(map(cell, rates)) for name, rates in self.rates.items()}
        return self.uncertainty.fit.model.text_tables(cells, titles)

    def _cautions(self) -> list[str]:
        fit, cautions = self.uncertainty.fit, list(self.uncertainty.item_fit.findings().values())
        cautions += fit.model.units.given.cautions() if fit.model.skills else []
        loose = {k: [r["status"] == "unidentified" for r in x] for k, x in self.rates.items()}
        if any(map(any, loose.values())):
            note = "* Not identified: other values fit equally well."
            if fit.problem.method == "map":
                note += " The smoothing keeps these near the others of their kind."
            if fit.settled.any():
                names = np.array([[rate["parameter"] for rate in self.rates[k]] for k in ERRORS])
                note += " Set as near to the other rates' mean as the fit allows: "
                note += f"{listing(names[fit.settled])}."
            is_open = np.any([loose[name] for name in ERRORS], where=~fit.settled)
            if is_open and not fit.problem.layout.has_priors:
                note += " Other such rates are where the search ended: scores on their items are "
                note += "uncertain."
            cautions.append(note)
        if fit.suspect_items:
            cautions.append(
                "β + η is 1 or more, so the item is likely miskeyed, misplaced in the structure or "
                f"constant: {listing(fit.suspect_items)}."
            )
        return cautions if fit.converged else [*cautions, f"{fit.status.advice} Do not rely on it."]
