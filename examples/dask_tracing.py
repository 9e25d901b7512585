"""Score a practice log with Dask, by learners. It needs `pip install "dask[dataframe]"`."""

from pathlib import Path

import dask.dataframe as dd

import itajax

path = Path(__file__).with_name("practice.csv")
model = itajax.fit_tracing(itajax.read_attempts(path)).model


def score(partition):
    if partition.empty:
        return template
    return model.score(itajax.Attempts(partition, order="time")).to_frame()


log = dd.read_csv(path, blocksize=100_000)
template = model.score(log.head(20)).to_frame()[:0]
# All of a learner's attempts must meet in one partition. Their times restore the order.
scores = log.shuffle("learner").map_partitions(score, meta=template)
print(scores[scores["recommended"] == 1]["skill"].value_counts().compute())
