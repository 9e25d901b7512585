"""The trained weights, which `benchmarks.training` writes."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from itajax.kernels.discovery.beliefs import Network
from itajax.output import write_text

_FILE = Path(__file__).with_name("network.json")


@cache
def trained() -> Network:
    return Network(**{k: np.array(v) for k, v in json.loads(_FILE.read_bytes()).items()})  # type: ignore[arg-type]


def store(network: Network) -> None:
    layers = {k: np.asarray(v, float).round(4).tolist() for k, v in network._asdict().items()}
    write_text(json.dumps(layers).replace("], ", "],\n") + "\n", _FILE)
