"""`itajax fit`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.constraints import Fixed, Prior, Tied, parse_constraints
from itajax.cli.hardware import is_first
from itajax.cli.reading import Reader, reads_answers
from itajax.errors import InputError


@reads_answers
def fit(
    read: Reader,
    answers: options.Answers,
    structure: options.Structure,
    kind: options.Kind = "states",
    model: Annotated[
        Literal["blim", "slm"],
        typer.Option(help="The SLM takes relations with far too many states to list."),
    ] = "blim",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the model as JSON, for scoring.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="ml|em|md|mdml", help="The estimator.")] = "ml",
    starts: Annotated[
        int | None, typer.Option(metavar="N", help="Starting points. Default: several, if cheap.")
    ] = None,
    max_passes: Annotated[
        int, typer.Option(metavar="N", help="The most passes over the data for each start.")
    ] = 10_000,
    bootstrap: Annotated[
        int, typer.Option(metavar="N", help="Test the goodness of fit with N replicates.")
    ] = 0,
    seed: options.Seed = 0,
    fixed_beta: Fixed = None,
    fixed_eta: Fixed = None,
    tied_beta: Tied = None,
    tied_eta: Tied = None,
    beta_prior: Prior = None,
    eta_prior: Prior = None,
    pi_prior: Annotated[
        float | None, typer.Option(metavar="ALPHA", help="A Dirichlet prior on the states.")
    ] = None,
    g_prior: Prior = None,
    as_json: options.Json = False,
) -> None:
    """Fit the error rates and the probabilities of a structure's states."""
    options.check_outputs([out], [answers, structure])
    if bootstrap < 0 or bootstrap == 1:
        raise InputError("--bootstrap needs at least 2 replicates, such as 1000.")
    if (g_prior if model == "blim" else pi_prior) is not None:
        raise InputError("--pi-prior is for the BLIM, and --g-prior for --model slm.")
    from itajax.files.structures import read_as_given
    from itajax.models.fitting import fit_blim, fit_slm

    settings = parse_constraints(fixed_beta, fixed_eta, tied_beta, tied_eta)
    settings |= {"beta_prior": beta_prior, "eta_prior": eta_prior}
    data = read(answers)
    given = read_as_given(structure, kind)
    settings |= {"method": method, "starts": starts, "seed": seed, "max_passes": max_passes}
    if model == "slm":
        found = fit_slm(data, given, g_prior=g_prior, **settings)
    else:
        found = fit_blim(data, given, pi_prior=pi_prior, **settings)
    report = found.report(bootstrap, seed)
    if out and is_first.get():
        found.model.save(out)
    show(report, as_json)
