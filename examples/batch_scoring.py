"""Fit once, then score any number of learners in bounded memory."""

from pathlib import Path

import numpy as np

import itajax

data = itajax.read_responses(Path(__file__).with_name("arithmetic.csv"))
itajax.fit_slm(data, itajax.ita(data).relation).model.save("model.json")

model = itajax.load_model("model.json")
learners = model.simulate(200_000)  # Or itajax.read_responses("learners.parquet")
ready = sum(np.sum(scores.ready, axis=0) for scores in model.score_batches(learners))
for item, count in zip(model.items, ready, strict=True):
    print(f"{count:9,.0f} learners are ready for {item}")
