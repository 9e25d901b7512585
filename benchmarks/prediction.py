"""`python -m benchmarks.prediction` compares the methods on held-out rows of the public data."""

import itajax
from benchmarks.harness import reference
from benchmarks.workflow import DATA_SETS

METHODS = ("independent", "ita", "iita", "discover")


def row(name: str) -> list[str]:
    """Give each method's better model, with its number of pairs. The best is in bold."""
    analysis = itajax.analyze(itajax.read_responses(reference(f"{name}.csv")))
    table = analysis.comparison.sort_values("held_out").groupby("method").last()
    cells = [name, f"{analysis.n_respondents:,.0f} × {len(analysis.model.items)}"]
    for method, found in table.loc[list(METHODS)].iterrows():
        mark = "**" * bool(found["held_out"] == table["held_out"].max())
        pairs = f" ({found['n_pairs']})" * (method != METHODS[0])
        cells.append(f"{mark}{found['held_out']:.3f}{mark}{pairs}")
    return cells


if __name__ == "__main__":
    print(f"| Data | Size | {' | '.join(METHODS)} |\n" + "|---" * 6 + "|")
    for name in DATA_SETS:
        print(f"| {' | '.join(row(name))} |", flush=True)
