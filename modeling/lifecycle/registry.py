"""Models in the database: stored in formats that run no code on load, checked on load, and rebuilt."""

import hashlib
import json
from dataclasses import asdict, replace
from importlib.metadata import version
from textwrap import shorten

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.parallel import Mapper
from db.archive import load_bytes, store_bytes
from db.engine import execute
from db.frames import pack_frames, unpack_frames
from db.runs import first_line
from features.geography import load_version
from modeling.learning.ensemble import NO_FOLD, Ensemble, TrainingMatrix, fit_ensemble
from modeling.learning.feature_check import FeatureCheck, anchor_column, changed_features
from modeling.learning.market import INDICATORS
from modeling.learning.model import Model, ModelMetadata
from modeling.learning.model_files import dump_ensemble, load_ensemble, pack_arrays, unpack_arrays
from modeling.markets.market import Market

LIBRARIES = ("pricegrove", "scikit-learn", "skops", "numpy", "pandas", "numba")
TAINTED = "it trained on a retracted batch"
REFERENCE_ROWS = 200
# Mean absolute log difference from the reference predictions.
LOAD_TOLERANCE = 1e-9
REBUILD_TOLERANCE = 0.01

_METADATA = TypeAdapter(ModelMetadata)


class UnloadableModel(PricegroveError):
    """The trees cannot be read, or no longer predict what they did."""


def store_model(connection: Connection, market: Market, model: Model, rebuilt_from: int | None = None) -> int:
    metadata, matrix = model.metadata, model.matrix
    assert matrix is not None
    files = {
        "metadata": pack_arrays(
            {
                "metadata": np.frombuffer(_METADATA.dump_json(metadata), np.uint8),
                **{
                    f"training/{name}": pd.to_numeric(column, downcast="integer").to_numpy()
                    for name, column in model.training.reset_index().items()
                },
                **{f"parameters/{name}": values for name, values in model.parameters.items()},
            }
        )
    }
    if model.ensemble is not None:
        features = matrix.features[:: -(-len(matrix.features) // REFERENCE_ROWS)]
        files["model"] = dump_ensemble(model.ensemble)
        files["matrix"] = pack_arrays(vars(matrix))
        files["reference"] = pack_arrays(
            {"features": features, "expected": _predict(model.ensemble, features)}
        )
    if model.feature_check is not None:
        files["feature_check"] = pack_frames(vars(model.feature_check))
    hashes = dict.fromkeys(("model", "matrix", "reference", "feature_check"), None) | {
        name: store_bytes(connection, data, "model") for name, data in files.items()
    }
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
    model.model_id = execute(
        connection,
        """insert into core.models (
               market, estimator, trained_through, holdout_from, training_rows, last_observation_id,
               batch_ids, geography_version, record, metadata_sha256, model_sha256, matrix_sha256,
               reference_sha256, feature_check_sha256, known_before, held_out_ids, rebuilt_from)
           values (:market, :estimator, :trained_through, :holdout_from, :rows, :last_observation_id,
                   :batch_ids, :geography_version, :record, :metadata, :model, :matrix,
                   :reference, :feature_check, :known_before, :held_out_ids, :rebuilt_from)
           returning model_id""",
        market=market.name,
        estimator=model.estimator,
        rows=len(model.training),
        record=record,
        known_before=None if model.held_out_locations else metadata.holdout_from,
        rebuilt_from=rebuilt_from,
        **vars(metadata) | {"batch_ids": _batches_behind(connection, model, rebuilt_from)},
        **hashes,
    ).scalar_one()
    return model.model_id


def _batches_behind(connection: Connection, model: Model, rebuilt_from: int | None) -> list[int]:
    """Retracting any of these taints the model: its rows', its geography's and its indicators'."""
    if rebuilt_from is not None:
        return execute(
            connection, "select batch_ids from core.models where model_id = :id", id=rebuilt_from
        ).scalar_one()
    metadata = model.metadata
    batch_ids = list(metadata.batch_ids)
    if metadata.geography_version is not None:
        for layer in load_version(connection, metadata.geography_version).layers.values():
            batch_ids += layer.batch_ids
    if INDICATORS in metadata.choice.optional:
        sql = "select batch_id from core.batches where kind = 'indicators' and status = 'loaded'"
        batch_ids += execute(connection, sql).scalars()
    return batch_ids


def load_model(connection: Connection, market: Market, model_id: int) -> Model:
    """Checked twice: its features through the feature code, and its trees on stored features."""
    model = load_metadata(connection, model_id)
    _check_features(connection, market, model)
    if not model.metadata.choice.parts:
        return model
    try:
        model.ensemble = load_ensemble(_file(connection, model_id, "model"))
        drift = _reference_drift(connection, model_id, model.ensemble)
    except Exception as error:  # another scikit-learn's trees can fail in any way
        if connection.invalidated or hasattr(error, "orig"):
            raise
        raise UnloadableModel(f"model {model_id} cannot be loaded ({first_line(error)})") from error
    if not drift <= LOAD_TOLERANCE:
        raise UnloadableModel(f"model {model_id} no longer gives its reference predictions")
    return model


def fault_of(connection: Connection, market: Market, model_id: int) -> str | None:
    """Why the model may not be published, or None."""
    if execute(connection, "select tainted from analytics.models where model_id = :id", id=model_id).scalar():
        return TAINTED
    return market.fault_in(connection, load_metadata(connection, model_id))


def _check_features(connection: Connection, market: Market, model: Model) -> None:
    metadata, remedy = (
        model.metadata,
        f"`refresh {market.name} --replace-champion` starts again from the baseline",
    )
    if metadata.feature_version != market.feature_version:
        raise PricegroveError(
            f"model {model.model_id} learnt version {metadata.feature_version} of the features, and this "
            f"program computes version {market.feature_version}. Its predictions stay published; {remedy}"
        )
    sql = "select feature_check_sha256 from core.models where model_id = :id"
    if (sha256 := execute(connection, sql, id=model.model_id).scalar()) is None:
        return
    model.feature_check = FeatureCheck(**unpack_frames(load_bytes(connection, sha256)))
    used = [anchor_column(metadata.choice.anchor), *(metadata.fill if metadata.choice.parts else [])]
    if changed := changed_features(market, model.parameters, model.feature_check, used):
        raise PricegroveError(
            f"features are no longer computed as model {model.model_id} learnt them: "
            f"{shorten(', '.join(changed), 120)}. Its predictions stay published; {remedy}"
        )


def store_feature_check(connection: Connection, model: Model, check: FeatureCheck) -> None:
    sha256 = store_bytes(connection, pack_frames(vars(check)), "model")
    sql = "update core.models set feature_check_sha256 = :sha256 where model_id = :id"
    execute(connection, sql, sha256=sha256, id=model.model_id)


def load_or_rebuild(engine: Engine, market: Market, model_id: int, mapper: Mapper) -> Model:
    """The model or, if it is unloadable, one refitted on its stored training matrix, under a new id."""
    with engine.connect() as connection:
        sql = "select max(model_id) from core.models where rebuilt_from = :id and model_sha256 is not null"
        try:
            return load_model(connection, market, model_id)
        except UnloadableModel as error:
            cause, successor = error, execute(connection, sql, id=model_id).scalar()
    if successor is not None:
        return load_or_rebuild(engine, market, successor, mapper)
    try:
        return _rebuild(engine, market, model_id, mapper)
    except PricegroveError as error:
        raise PricegroveError(
            f"{cause}, and rebuilding it failed: {error}. Its predictions stay published; "
            f"`refresh {market.name} --replace-champion` starts again from the baseline"
        ) from error


def _rebuild(engine: Engine, market: Market, model_id: int, mapper: Mapper) -> Model:
    with engine.connect() as connection:
        old = load_metadata(connection, model_id)
        _check_features(connection, market, old)
        matrix = TrainingMatrix(**unpack_arrays(_file(connection, model_id, "matrix")))
    ensemble = fit_ensemble(matrix, old.metadata.choice.parts, old.metadata.trees, old.metadata.seed, mapper)
    with engine.begin() as connection:
        drift = _reference_drift(connection, model_id, ensemble)
        if not drift <= REBUILD_TOLERANCE:
            raise PricegroveError(f"the rebuilt model differs from the reference predictions by {drift:.1%}")
        rebuilt = replace(old, ensemble=ensemble, matrix=matrix)
        new_id = store_model(connection, market, rebuilt, rebuilt_from=model_id)
        for table, columns in (
            ("metrics", "split, segment, metric, value"),
            ("importance", "feature, importance"),
        ):
            copy = f"""insert into core.model_{table}
                       select :new, {columns} from core.model_{table} where model_id = :old"""
            execute(connection, copy, new=new_id, old=model_id)
    return rebuilt


def load_metadata(connection: Connection, model_id: int) -> Model:
    arrays = unpack_arrays(_file(connection, model_id, "metadata"))
    parameters, training = (
        {name.removeprefix(folder): values for name, values in arrays.items() if name.startswith(folder)}
        for folder in ("parameters/", "training/")
    )
    metadata = _METADATA.validate_json(arrays["metadata"].tobytes())
    return Model(
        metadata, parameters, pd.DataFrame(training).set_index("observation_id"), None, model_id=model_id
    )


def _file(connection: Connection, model_id: int, name: str) -> bytes:
    sha256 = execute(
        connection, f"select {name}_sha256 from core.models where model_id = :id", id=model_id
    ).scalar()
    if sha256 is None:
        raise PricegroveError(f"the {name} file of model {model_id} is no longer stored")
    return load_bytes(connection, sha256)


def _reference_drift(connection: Connection, model_id: int, ensemble: Ensemble) -> float:
    reference = unpack_arrays(_file(connection, model_id, "reference"))
    return float(np.abs(_predict(ensemble, reference["features"]) - reference["expected"]).mean(axis=1).max())


def _predict(ensemble: Ensemble, features: np.ndarray) -> np.ndarray:
    return np.array([ensemble.predict(features, np.full(len(features), NO_FOLD)), ensemble.spread(features)])
