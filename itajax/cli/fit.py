"""`itajax fit`"""

from pathlib import Path
from typing import Annotated

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.constraints import Fixed, Prior, Tied, parse_constraints
from itajax.cli.hardware import is_first
from itajax.cli.reading import Reader, reads_answers
from itajax.errors import InputError, option


@reads_answers
def fit(
    read: Reader,
    answers: options.Answers,
    structure: options.Structure,
    kind: options.Kind = "states",
    model: Annotated[
        str,
        typer.Option(
            metavar="blim|slm", help="The SLM takes relations with far too many states to list."
        ),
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
    from itajax.files.structures import read_as_given
    from itajax.models.catalogue import MODELS
    from itajax.models.fit import fit_model

    if (family := MODELS.get(model)) is None:
        raise InputError(f"--model must be one of {', '.join(MODELS)}, not {model!r}.")
    settings = parse_constraints(fixed_beta, fixed_eta, tied_beta, tied_eta)
    priors = {"beta": beta_prior, "eta": eta_prior, "pi": pi_prior, "g": g_prior}
    settings |= {f"{name}_prior": prior for name, prior in priors.items() if prior is not None}
    if unknown := settings.keys() - {name for block in family.blocks for name in block.options}:
        raise InputError(
            f"{option(min(unknown))} does not apply to the {family.title}: see --model."
        )
    data, start = read(answers), family.initial(read_as_given(structure, kind))
    found = fit_model(start, data, method, starts, seed, max_passes, settings)
    report = found.report(bootstrap, seed)
    if out and is_first.get():
        found.model.save(out)
    show(report, as_json)
