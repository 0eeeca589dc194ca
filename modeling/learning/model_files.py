"""An ensemble as a file that runs no code on load: NumPy arrays, or skops for any other estimator."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from common.estimators import trusted_types
from modeling.learning.ensemble import FOLDS, Ensemble
from modeling.learning.log_linear import LogLinear
from modeling.learning.packed_trees import PackedTrees

# These hold only arrays. Loading them imports neither skops nor scikit-learn, which would take seconds.
PLAIN_TYPES: dict[str, Any] = {"trees": PackedTrees, "log_linear": LogLinear}


def dump_ensemble(ensemble: Ensemble) -> bytes:
    parts = [ensemble.spread_model, *(part for member in ensemble.members for part in member)]
    names = {kind: name for name, kind in PLAIN_TYPES.items()}
    if any(type(part) not in names for part in parts):
        from skops.io import dumps

        return dumps(vars(ensemble))
    arrays = {f"{n}/{field}": values for n, part in enumerate(parts) for field, values in vars(part).items()}
    types = np.array([names[type(part)] for part in parts])
    return pack_arrays({"types": types, "votes": np.array(ensemble.votes), **arrays})


def load_ensemble(data: bytes) -> Ensemble:
    arrays = np.load(io.BytesIO(data), allow_pickle=False)  # either format is a zip file
    if "types" not in arrays:
        from skops.io import loads

        plain = [f"{kind.__module__}.{kind.__name__}" for kind in PLAIN_TYPES.values()]
        with warnings.catch_warnings(action="ignore"):  # reference predictions decide, not the version
            return Ensemble(**loads(data, trusted=[*plain, *trusted_types()]))
    spread_model, *parts = (
        kind(*(arrays[f"{number}/{field.name}"] for field in fields(kind)))
        for number, kind in enumerate(PLAIN_TYPES[name] for name in arrays["types"])
    )
    votes = arrays["votes"].tolist()
    members = [parts[fold * len(votes) : (fold + 1) * len(votes)] for fold in range(FOLDS)]
    return Ensemble(members, votes, spread_model)


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, np.ndarray]:
    arrays = np.load(io.BytesIO(data), allow_pickle=False)
    # NumPy before 2.2 stored the option `allow_pickle` as if it were an array.
    return {name: arrays[name] for name in arrays if name != "allow_pickle"}
