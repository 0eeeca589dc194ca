"""An ensemble is stored as NumPy arrays, which run no code on load and need no particular library version."""

import io
from collections.abc import Mapping
from dataclasses import fields
from pkgutil import resolve_name

import numpy as np

from common.estimators import FITTED_TYPES
from modeling.learning.ensemble import FOLDS, Ensemble


def dump_ensemble(ensemble: Ensemble) -> bytes:
    parts = [ensemble.spread_model, *(part for member in ensemble.members for part in member)]
    names = {resolve_name(kind): name for name, kind in FITTED_TYPES.items()}
    arrays = {f"{n}/{field}": values for n, part in enumerate(parts) for field, values in vars(part).items()}
    types = np.array([names[type(part)] for part in parts])
    return pack_arrays({"types": types, "votes": np.array(ensemble.votes), **arrays})


def load_ensemble(data: bytes) -> Ensemble:
    arrays = unpack_arrays(data)
    spread_model, *parts = (
        kind(*(arrays[f"{number}/{field.name}"] for field in fields(kind)))
        for number, kind in enumerate(resolve_name(FITTED_TYPES[name]) for name in arrays["types"])
    )
    votes = arrays["votes"].tolist()
    members = [parts[fold * len(votes) : (fold + 1) * len(votes)] for fold in range(FOLDS)]
    return Ensemble(members, votes, spread_model)


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))
