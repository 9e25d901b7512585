"""`itajax fit`"""

from pathlib import Path
from typing import Annotated

import typer

from itajax.cli import options
from itajax.cli.console import show
from itajax.cli.constraints import Fixed, Prior, Spread, Tied, parse_constraints
from itajax.cli.hardware import is_first
from itajax.cli.reading import Reader, reads_answers
from itajax.cli.structures import given_structure, related_sets
from itajax.errors import InputError, option


@reads_answers
def fit(
    read: Reader,
    answers: options.Answers,
    structure: Annotated[
        Path | None,
        typer.Argument(
            metavar="[STRUCTURE]",
            help="A file with a header of items and a row of 0 and 1 for each state. Without it, "
            "no item is a prerequisite of another.",
        ),
    ] = None,
    kind: options.Kind = "states",
    skill_relation: options.SkillRelation = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    start: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Refit this model. Items without answers stay."),
    ] = None,
    retire: Annotated[
        list[str] | None,
        typer.Option(metavar="ITEM", help="In a refit, drop this; * is a wildcard. Repeatable."),
    ] = None,
    retire_unseen: Annotated[
        bool, typer.Option("--retire-unseen", help="In a refit, drop all that the answers lack.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="blim|slm",
            help="Default: blim. The SLM takes relations with far too many states to list.",
        ),
    ] = None,
    ability: Annotated[
        bool, typer.Option("--ability", help="Fit the SLM with a general ability.")
    ] = False,
    related: options.Related = None,
    guessers: Annotated[
        bool, typer.Option("--guessers", help="Allow for learners who answer at random.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the model as JSON, for scoring.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="map|ml|em|md|mdml", help="Default: map, which smooths."),
    ] = None,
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
    fixed_slope: Fixed = None,
    fixed_intercept: Fixed = None,
    tied_slope: Tied = None,
    tied_intercept: Tied = None,
    beta_prior: Prior = None,
    eta_prior: Prior = None,
    pi_prior: Annotated[
        float | None, typer.Option(metavar="ALPHA", help="A Dirichlet prior on the states.")
    ] = None,
    g_prior: Prior = None,
    slope_prior: Spread = None,
    intercept_prior: Spread = None,
    as_json: options.Json = False,
) -> None:
    """Fit the error rates and the probabilities of a structure's states."""
    read.check_outputs(out)
    if retire and retire_unseen:
        raise InputError("Pass --retire or --retire-unseen, not both.")
    if bootstrap < 0 or bootstrap == 1:
        raise InputError("--bootstrap needs at least 2 replicates, such as 1000.")
    from itajax.data.options import Purpose
    from itajax.files.models import load_static_model
    from itajax.models.catalogue import MODELS
    from itajax.models.fit import first_model, fit_model
    from itajax.models.fitting.estimation import Method
    from itajax.models.fitting.restart import structure_for
    from itajax.structures.structure import SurmiseRelation

    earlier = load_static_model(start) if start else None
    ability = ability or bool(related) or guessers
    model = model or (earlier.kind if earlier and not ability else None)
    if ability and model not in (None, "slm", "ability"):
        raise InputError("Only the SLM can have an ability: leave out --model.")
    if (family := MODELS.get("ability" if ability else model or "blim")) is None:
        raise InputError(f"--model must be one of {', '.join(MODELS)}, not {model!r}.")
    if structure is None and not (ability or model):
        raise InputError("Give a STRUCTURE file, or pass --ability to fit general ability alone.")
    settings = parse_constraints(
        beta=(fixed_beta, tied_beta),
        eta=(fixed_eta, tied_eta),
        slope=(fixed_slope, tied_slope),
        intercept=(fixed_intercept, tied_intercept),
    )
    priors: dict = {"beta": beta_prior, "eta": eta_prior, "pi": pi_prior, "g": g_prior}
    priors |= {"slope": slope_prior, "intercept": intercept_prior}
    settings |= {f"{name}_prior": prior for name, prior in priors.items() if prior is not None}
    usable = [name for block in family.blocks for name in block.options]
    if unknown := settings.keys() - usable:
        own = ", ".join(option(name) for name in usable if name.endswith("prior"))
        raise InputError(
            f"{option(min(unknown))} does not apply to the {family.title}, whose priors are {own}. "
            "See --model and --ability."
        )
    data = read(answers, Purpose(full_marks=earlier.full_marks if earlier else {}))
    given = None if earlier else SurmiseRelation.empty(data.items)
    if structure:
        items = (*data.items, *(earlier.items if earlier else ()))
        reading = kind, skill_relation, prerequisite_column, items
        given = given_structure(structure, *reading, lists_profiles=family.kind == "blim")
    fitted = structure_for(earlier, given, data, retire or retire_unseen)
    first = first_model(
        family, fitted, related_sets(related, data.items), guessers or None, earlier
    )
    found = fit_model(first, data, Method(method, starts, seed, max_passes), settings, earlier)
    report = found.report(bootstrap, seed)
    if out and is_first.get():
        found.model.save(out)
    show(report, as_json)
