"""Great Expectations decides, row by row, what may be loaded."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from common.memory import lasting_imports
from ingest.checks.results import Check, Consequence

PRESENT = "ExpectColumnValuesToNotBeNull"
_one_at_a_time = threading.Lock()  # Great Expectations keeps its context in a global.


@dataclass(frozen=True)
class Rule:
    """A rule is an expectation and the reason given to a row that fails it, where `{}` is the row's value."""

    expectation: str
    column: str
    reason: str
    arguments: dict[str, Any] = field(default_factory=dict)
    waivable: bool = False  # An operator may release a row that fails it.

    @property
    def limits(self) -> str:
        low, high = self.arguments.get("min_value"), self.arguments.get("max_value")
        if low is None and high is None:
            return "not blank" if self.expectation == PRESENT else "none"
        if high is None:
            return f"{'above' if self.arguments.get('strict_min') else 'at least'} {low:,.10g}"
        return f"at most {high:,.10g}" if low is None else f"{low:,.10g} to {high:,.10g}"


class RuleTally:
    """This counts the rows that fail each rule, over all the chunks of a batch. It keeps no cell."""

    def __init__(self, noun: str = "row", consequence: Consequence = Consequence.REFUSE) -> None:
        self._noun, self._consequence = noun, consequence
        self._rows: Counter[tuple[str, str, str]] = Counter()
        self._failures: Counter[tuple[str, str, str]] = Counter()

    def add(self, rule: Rule, rows: int, failures: int) -> None:
        column = rule.column.lstrip("_")
        reason = rule.reason.replace("{}", "...") if rule.reason != "{}" else column.replace("_", " ")
        self._rows[column, reason, rule.limits] += rows
        self._failures[column, reason, rule.limits] += failures

    def checks(self) -> Iterator[Check]:
        for key, rows in self._rows.items():
            column, reason, limits = key
            observed = f"{self._failures[key]:,} of {rows:,} fail"
            finding = f"{observed}: {reason}" if self._failures[key] else None
            yield Check(column, f'{self._noun} rule "{reason}"', limits, observed, finding, self._consequence)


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


def validate(rows: pd.DataFrame, rules: Sequence[Rule], tally: RuleTally | None = None) -> pd.Series:
    """Return the reason of the first rule that each failing row fails, under that row's index."""
    reasons: dict[int, str] = {}
    checked = rows[list({rule.column: None for rule in rules})].reset_index(drop=True)
    for rule, failing in zip(rules, failing_rows(checked, rules), strict=True):
        if tally:
            tally.add(rule, len(rows), len(failing))
        for position, value in zip(failing, checked[rule.column].take(failing), strict=True):
            reasons.setdefault(position, rule.reason.replace("{}", str(value)[:80]))
    positions = sorted(reasons)
    return pd.Series([reasons[position] for position in positions], rows.index.take(positions), "str")


def failing_rows(rows: pd.DataFrame, rules: Sequence[Rule]) -> list[list[int]]:
    """Return, for each rule, the positions of the rows that fail it."""
    # An expectation costs 20 ms even for few rows, so a column of nulls is checked only for presence.
    needed = {
        i: (rule.expectation, {"column": rule.column, **rule.arguments})
        for i, rule in enumerate(rules)
        if len(rows) and (rule.expectation == PRESENT or rows[rule.column].notna().any())
    }
    failing: list[list[int]] = [[] for _ in rules]
    for i, result in zip(needed, run_expectations(rows, list(needed.values())), strict=True):
        failing[i] = result.result.get("unexpected_index_list") or []
        if not result.success and not failing[i]:
            raise RuntimeError(f"{needed[i][0]} on {rules[i].column} did not run: {result.exception_info}")
    return failing


def run_expectations(rows: pd.DataFrame, wanted: Sequence[tuple[str, dict[str, Any]]]) -> list[Any]:
    """Return the library's result for each expectation, which is given by its class name and arguments."""
    if not wanted:
        return []
    with _one_at_a_time:
        gx, batch_definition = great_expectations()
        expectations = [
            getattr(gx.expectations, name)(meta={"position": i}, **arguments)
            for i, (name, arguments) in enumerate(wanted)
        ]
        outcome = batch_definition.get_batch({"dataframe": rows}).validate(
            gx.ExpectationSuite("rows", expectations=expectations),
            result_format={
                "result_format": "COMPLETE",  # The other formats list only the first failures.
                "partial_unexpected_count": 0,
                "return_unexpected_index_query": False,
            },
        )
    return sorted(outcome.results, key=lambda result: result.expectation_config.meta["position"])


@cache
def great_expectations() -> tuple[Any, Any]:
    """Import the library on first use, as that takes seconds. Its context writes nothing to disk."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    with lasting_imports():
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("batch").add_dataframe_asset("rows")
    return gx, asset.add_batch_definition_whole_dataframe("all")
