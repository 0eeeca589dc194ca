"""The registry stores models in the database, and checks each one whenever it is loaded."""

import hashlib
import json
from dataclasses import asdict
from importlib.metadata import version
from textwrap import shorten
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.remedies import Command, Parameter
from db.archive import load_bytes, store_bytes
from db.engine import execute, insert
from db.frames import pack_frames, unpack_frames
from features.geography.versions import load_version
from modeling.learning.ensemble import NO_FOLD, Ensemble
from modeling.learning.feature_check import FeatureCheck, anchor_column, changed_features
from modeling.learning.market import INDICATORS
from modeling.learning.model import Model, ModelMetadata
from modeling.learning.model_files import dump_ensemble, load_ensemble, pack_arrays, unpack_arrays
from modeling.markets.market import Market

LIBRARIES = ("pricegrove", "scikit-learn", "lightgbm", "numpy", "pandas", "numba")
TAINTED = "it trained on a retracted batch"
REFERENCE_ROWS = 200

_METADATA = TypeAdapter(ModelMetadata)


def store_model(connection: Connection, market: Market, model: Model) -> None:
    """Store a model that was just trained, and give it its id."""
    metadata, matrix = model.metadata, model.matrix
    assert matrix is not None and model.feature_check is not None
    training = model.training.reset_index().apply(pd.to_numeric, downcast="integer")
    arrays = {
        "metadata": np.frombuffer(_METADATA.dump_json(metadata), np.uint8),
        **{f"training/{name}": column.to_numpy() for name, column in training.items()},
        **{f"parameters/{name}": values for name, values in model.parameters.items()},
    }
    files = {"metadata": pack_arrays(arrays), "feature_check": pack_frames(vars(model.feature_check))}
    if model.ensemble is not None:
        features = matrix.features[:: -(-len(matrix.features) // REFERENCE_ROWS)]
        files["model"] = dump_ensemble(model.ensemble)
        files["reference"] = pack_arrays(
            {"features": features, "expected": _predict(model.ensemble, features)}
        )
    record = {
        "features": list(metadata.fill) if model.ensemble else [],
        "feature_version": metadata.feature_version,
        "feature_specification": json.loads(model.parameters["specification"].tobytes()),
        "choice": asdict(metadata.choice),
        "seed": metadata.seed,
        "settings": market.settings.model_dump(mode="json"),
        "fitted_rows": len(matrix.target),
        "data_sha256": hashlib.sha256(matrix.features.tobytes() + matrix.target.tobytes()).hexdigest(),
        "libraries": {name: version(name) for name in LIBRARIES},
    }
    model.model_id = insert(
        connection,
        "core.models",
        "model_id",
        market=market.name,
        estimator=model.estimator,
        trained_through=metadata.trained_through,
        holdout_from=metadata.holdout_from,
        training_rows=len(model.training),
        last_observation_id=metadata.last_observation_id,
        batch_ids=_batches_behind(connection, metadata),
        geography_version=metadata.geography_version,
        record=record,
        known_before=None if model.held_out_locations else metadata.holdout_from,
        held_out_ids=metadata.held_out_ids,
        **{f"{name}_sha256": store_bytes(connection, data, "model") for name, data in files.items()},
    )


def _batches_behind(connection: Connection, metadata: ModelMetadata) -> list[int]:
    """List the batches of the model's rows, geography and indicators. Retracting any disqualifies it."""
    batch_ids = list(metadata.batch_ids)
    if metadata.geography_version is not None:
        for layer in load_version(connection, metadata.geography_version).layers.values():
            batch_ids += layer.batch_ids
    if INDICATORS in metadata.choice.optional:
        sql = "select batch_id from core.batches where kind = 'indicators' and status = 'loaded'"
        batch_ids += execute(connection, sql).scalars()
    return batch_ids


def is_tainted(connection: Connection, model_id: int) -> bool:
    sql = "select tainted from analytics.models where model_id = :id"
    return bool(execute(connection, sql, id=model_id).scalar())


def load_model(connection: Connection, market: Market, model_id: int) -> Model:
    """Load a model, and refuse it unless its features and its predictions are still what they were."""
    try:
        model = load_metadata(connection, model_id)
        _check_features(connection, market, model)
        if model.metadata.choice.parts:
            model.ensemble = load_ensemble(_file(connection, model_id, "model"))
            reference = unpack_arrays(_file(connection, model_id, "reference"))
            if not np.allclose(
                _predict(model.ensemble, reference["features"]), reference["expected"], 0, 1e-9
            ):
                raise PricegroveError(f"model {model_id} no longer gives its reference predictions")
    except (PricegroveError, BadZipFile, KeyError, ValueError) as error:
        cause = error if isinstance(error, PricegroveError) else f"model {model_id} cannot be loaded"
        raise PricegroveError(
            f"{cause}. Its predictions stay published; ",
            Command("refresh", market.name, Parameter("replace_champion")),
            " starts again from the baseline",
        ) from error
    return model


def load_metadata(connection: Connection, model_id: int) -> Model:
    """Load all of a model but its trees, with no checks."""
    arrays = unpack_arrays(_file(connection, model_id, "metadata"))
    parameters, training = (
        {name.removeprefix(folder): values for name, values in arrays.items() if name.startswith(folder)}
        for folder in ("parameters/", "training/")
    )
    metadata = _METADATA.validate_json(arrays["metadata"].tobytes())
    return Model(
        metadata, parameters, pd.DataFrame(training).set_index("observation_id"), None, model_id=model_id
    )


def _check_features(connection: Connection, market: Market, model: Model) -> None:
    metadata = model.metadata
    if metadata.feature_version != market.feature_version:
        raise PricegroveError(
            f"model {model.model_id} learnt version {metadata.feature_version} of the features, and this "
            f"program computes version {market.feature_version}"
        )
    check = FeatureCheck(**unpack_frames(_file(connection, model.model_id, "feature_check")))
    used = [anchor_column(metadata.choice.anchor), *(metadata.fill if metadata.choice.parts else [])]
    if changed := changed_features(market, model.parameters, check, used):
        raise PricegroveError(
            f"features are no longer computed as model {model.model_id} learnt them: "
            + shorten(", ".join(changed), 120)
        )


def _file(connection: Connection, model_id: int | None, name: str) -> bytes:
    sql = f"select {name}_sha256 from core.models where model_id = :id"
    if (sha256 := execute(connection, sql, id=model_id).scalar()) is None:
        raise PricegroveError(f"the {name} file of model {model_id} is no longer stored")
    return load_bytes(connection, sha256)


def _predict(ensemble: Ensemble, features: np.ndarray) -> np.ndarray:
    return np.array([ensemble.predict(features, np.full(len(features), NO_FOLD)), ensemble.spread(features)])
