"""From a file of answers to a report in the folder `results`."""

from pathlib import Path

import itajax

analysis = itajax.analyze(itajax.read_responses(Path(__file__).with_name("arithmetic.csv")))
print(analysis)
analysis.write("results", "the arithmetic quiz")
itajax.draw(analysis.relation, analysis.stability).save("results/diagram.png")
