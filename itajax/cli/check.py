"""`itajax check`"""

from itajax.cli import options
from itajax.cli.console import Findings, command, show
from itajax.cli.constraints import Fixed, Tied, parse_constraints
from itajax.cli.structures import given_structure
from itajax.display import paragraph


def check(
    structure: options.Structure,
    kind: options.Kind = "states",
    skill_relation: options.SkillRelation = None,
    prerequisite_column: options.PrerequisiteColumn = None,
    fixed_beta: Fixed = None,
    fixed_eta: Fixed = None,
    tied_beta: Tied = None,
    tied_eta: Tied = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Say what kind of structure this is, and what its models can test and identify."""
    with command():
        from itajax.errors import TooLarge
        from itajax.models.crm.model import CRM
        from itajax.models.inference.identifiability import identifiability
        from itajax.structures.structure import SurmiseRelation, as_structure

        constraints = parse_constraints(beta=(fixed_beta, tied_beta), eta=(fixed_eta, tied_eta))
        given = given_structure(
            structure, kind, skill_relation, prerequisite_column, lists_profiles=True
        )
        crm = CRM(given)
        found: dict = {"structure": None, "crm": crm.to_dict(), "blim": None}
        texts = [given.summary(), crm.summary()]
        try:
            states = as_structure(given)
            found["structure"], texts[0] = states.to_dict(), states.summary()
            blim = identifiability(states, seed=seed, **constraints)
            found["blim"] = blim.to_dict()
            texts.append(f"BLIM, at a generic point\n{blim.summary()}")
        except TooLarge as limit:  # What the relation alone tells still holds.
            found["limit"] = str(limit)
            texts.append(paragraph(f"The BLIM was not analysed. {limit}"))
        if isinstance(given, SurmiseRelation) and found["structure"]:
            texts[0] = "\n".join([texts[0], *given.direction()])
        if kind == "skills" and hasattr(given, "skills"):
            texts.insert(0, given.summary())
            found["confounded_skills"] = given.confounded_skills
        show(Findings("\n\n".join(texts), found), as_json)
