"""Score a Dask frame partition by partition. It needs `pip install "dask[dataframe]"`."""

from pathlib import Path

import dask.dataframe as dd

import itajax

answers = Path(__file__).with_name("arithmetic.csv")
data = itajax.read_responses(answers)
model = itajax.fit_slm(data, itajax.ita(data).relation).model


def score(partition):
    scores = model.score(partition.reset_index(drop=True)).to_frame()
    return scores.astype(dict.fromkeys(["state", "inner_fringe", "outer_fringe"], "string"))


learners = dd.read_csv(answers, blocksize=4_000)
scores = learners.map_partitions(score, meta=score(learners.head(20))[:0])
print(scores["outer_fringe"].value_counts().compute().nlargest(5))
