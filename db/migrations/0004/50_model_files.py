"""Every model's trees become plain arrays, and its training matrix is dropped.

Version 0.1.0 stored scikit-learn's objects with skops: a zip of arrays, with a JSON tree that says which is
which. That is read here without either library, so it does not matter which versions are installed.
"""

import io
import json
import zipfile
from pathlib import Path
from runpy import run_path
from typing import Any

import numpy as np
from sqlalchemy import Connection

from db.engine import execute, run_script

PAYLOADS = run_path(str(Path(__file__).parents[1] / "0002" / "50_models.py"))


def upgrade(connection: Connection) -> None:
    stored = execute(
        connection, "select distinct model_sha256 from core.models where model_sha256 is not null"
    )
    for old in stored.scalars().all():
        archive = zipfile.ZipFile(io.BytesIO(PAYLOADS["_load"](connection, old)))
        if "schema.json" in archive.namelist() and (arrays := _converted(archive)):
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **arrays)
            new = PAYLOADS["_store"](connection, buffer.getvalue(), like=old)
            sql = "update core.models set model_sha256 = :new where model_sha256 = :old"
            execute(connection, sql, new=new, old=old)
            execute(connection, "delete from core.payloads where sha256 = :old", old=old)
    run_script(
        connection,
        """delete from core.payloads where sha256 in (select matrix_sha256 from core.models);
           alter table core.models drop matrix_sha256;
           -- A remembered choice of estimator has the parameters of scikit-learn's booster.
           update core.market_state set state = state #- '{contest,choice}'""",
    )


def _converted(archive: zipfile.ZipFile) -> dict[str, np.ndarray] | None:
    """Return None for a model with an estimator that no release had. Its file is left as it is."""

    def read(node: dict[str, Any]) -> Any:
        content = node.get("content")
        if node["__loader__"] == "JsonNode":
            return json.loads(node["content"])
        if "file" in node and node["file"].endswith(".npy"):
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
        if node["__loader__"] == "ListNode":
            return [read(item) for item in node["content"]]
        if node["__loader__"] == "DictNode":
            return {name: read(item) for name, item in node["content"].items()}
        return read(node["content"]) if isinstance(content, dict) and "__loader__" in content else None

    ensemble = read(json.loads(archive.read("schema.json")))
    parts = [_part(part) for member in [[ensemble["spread_model"]], *ensemble["members"]] for part in member]
    if not all(parts):
        return None
    arrays = {f"{n}/{name}": values for n, part in enumerate(parts) for name, values in part.items()}
    types = ["trees" if "bounds" in part else "log_linear" for part in parts]
    return {"types": np.array(types), "votes": np.array(ensemble["votes"]), **arrays}


def _part(fitted: dict[str, Any]) -> dict[str, np.ndarray]:
    if "coefficients_" in fitted:
        return {name: fitted[name] for name in ("floor_", "ceiling_", "coefficients_")}
    if "_predictors" in fitted:
        trees = [tree["nodes"] for [tree] in fitted["_predictors"]]
        values = [nodes["value"].copy() for nodes in trees]
        values[0] += fitted["_baseline_prediction"].item()
        return _packed(trees, values, "feature_idx", "num_threshold", "left", "right")
    if "n_outputs_" in fitted and "estimators_" in fitted:
        trees = [estimator["tree_"] for estimator in fitted["estimators_"]]
        values = [tree["values"].ravel() / len(trees) for tree in trees]
        return _packed(
            [t["nodes"] for t in trees], values, "feature", "threshold", "left_child", "right_child"
        )
    return {}


def _packed(trees: list[np.ndarray], values: list[np.ndarray], *names: str) -> dict[str, np.ndarray]:
    """Lay the trees out as PackedTrees does. `names` are those of their feature, threshold and children."""
    feature, threshold, left, right = (np.concatenate([nodes[name] for nodes in trees]) for name in names)
    is_leaf, itself = left <= 0, np.concatenate([np.arange(len(nodes)) for nodes in trees])
    single = threshold.astype(np.float32)
    return {
        "bounds": np.cumsum([0, *map(len, trees)]),
        "feature": np.where(is_leaf, 0, feature).astype(np.uint32),
        "threshold": np.where(single > threshold, np.nextafter(single, -np.inf), single),
        "children": np.where(is_leaf[:, None], itself[:, None], np.c_[left, right]).astype(np.uint32),
        "value": np.where(is_leaf, np.concatenate(values), 0),
    }
