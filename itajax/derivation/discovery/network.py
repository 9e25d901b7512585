"""The trained weights, which `training.network` writes."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from itajax.kernels.discovery.beliefs import Network

FILE = Path(__file__).with_name("network.json")


@cache
def trained() -> Network:
    return Network(**{k: np.array(v) for k, v in json.loads(FILE.read_bytes()).items()})  # type: ignore[arg-type]
