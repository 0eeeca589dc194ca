"""Great Expectations decides, row by row, what may be loaded."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

PRESENT = "ExpectColumnValuesToNotBeNull"
_one_at_a_time = threading.Lock()  # the library keeps its context in a global


@dataclass(frozen=True)
class Rule:
    """An expectation, and the reason given to a row that fails it. `{}` there stands for the row's value."""

    expectation: str
    column: str
    reason: str
    arguments: dict[str, Any] = field(default_factory=dict)
    waivable: bool = False  # an operator may release a row in spite of it


def present(column: str, reason: str) -> Rule:
    return Rule(PRESENT, column, reason)


def absent(column: str, reason: str = "{}", waivable: bool = False) -> Rule:
    return Rule("ExpectColumnValuesToBeNull", column, reason, waivable=waivable)


def within(column: str, low: Any, high: Any, reason: str, waivable: bool = False) -> Rule:
    """Both ends are allowed, and either may be None. A null passes: pair the rule with `present`."""
    return Rule(
        "ExpectColumnValuesToBeBetween", column, reason, {"min_value": low, "max_value": high}, waivable
    )


def above(column: str, low: float, reason: str, waivable: bool = False) -> Rule:
    return Rule(
        "ExpectColumnValuesToBeBetween", column, reason, {"min_value": low, "strict_min": True}, waivable
    )


def validate(rows: pd.DataFrame, rules: Sequence[Rule]) -> pd.Series:
    """The reason of every failing row, under the row's index: that of the first rule that it fails."""
    reasons: dict[int, str] = {}
    # An expectation costs 20 ms however few the rows, and only presence can fail on a column of nulls.
    rules = [rule for rule in rules if rule.expectation == PRESENT or rows[rule.column].notna().any()]
    if len(rows) and rules:
        checked = rows[list({rule.column: None for rule in rules})].reset_index(drop=True)
        for rule, failing in zip(rules, failing_rows(checked, rules), strict=True):
            for position, value in zip(failing, checked[rule.column].take(failing), strict=True):
                reasons.setdefault(position, rule.reason.replace("{}", str(value)[:80]))
    positions = sorted(reasons)
    return pd.Series([reasons[position] for position in positions], rows.index.take(positions), "str")


def failing_rows(rows: pd.DataFrame, rules: Sequence[Rule]) -> list[list[int]]:
    """Return, for each rule, the positions of the rows that fail it."""
    if not rules:
        return []
    with _one_at_a_time:
        gx, batch_definition = great_expectations()
        expectations = [
            getattr(gx.expectations, rule.expectation)(column=rule.column, meta={"rule": i}, **rule.arguments)
            for i, rule in enumerate(rules)
        ]
        outcome = batch_definition.get_batch({"dataframe": rows}).validate(
            gx.ExpectationSuite("rows", expectations=expectations),
            result_format={
                "result_format": "COMPLETE",  # the other formats stop after the first failures
                "partial_unexpected_count": 0,
                "return_unexpected_index_query": False,
            },
        )
    results = {result.expectation_config.meta["rule"]: result for result in outcome.results}
    for i, rule in enumerate(rules):
        if not results[i].success and not results[i].result.get("unexpected_index_list"):
            raise RuntimeError(
                f"{rule.expectation} on {rule.column} did not run: {results[i].exception_info}"
            )
    return [results[i].result.get("unexpected_index_list") or [] for i in range(len(rules))]


@cache
def great_expectations() -> tuple[Any, Any]:
    """Imported late, as that takes seconds. The context is ephemeral, so nothing is written to disk."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("batch").add_dataframe_asset("rows")
    return gx, asset.add_batch_definition_whole_dataframe("all")
