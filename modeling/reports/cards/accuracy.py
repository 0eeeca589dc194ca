"""A model card's section on accuracy: the contest's errors, and which rows each count on the card has."""

import pandas as pd
from markupsafe import Markup

from common.estimators import AVERAGE, OLS
from modeling.learning.model import BASELINE
from modeling.reports.cards.contents import ROWS_SCANNED, Contents
from modeling.reports.page import bullets, footnote, heading, note, paragraph, table

ESTIMATOR_NAMES = {
    BASELINE: "the baseline",
    OLS: "linear regression",
    AVERAGE: "an average of three models",
    "neural_network": "a neural network",
    "extra_trees": "a forest of randomised trees",
    "random_forest": "a random forest",
}
HEADERS = {
    "case": "Model and rows",
    "rows": "Rows",
    "mdape": "Median error",
    "mean_abs_log_error": "Mean log error",
    "median_bias": "Bias",
    "coverage": "In 80% interval",
}
FORMATS = {"rows": ",.0f", "mdape": ".1%", "mean_abs_log_error": ".4f"}
FORMATS |= {"median_bias": "+z.1%", "coverage": ".0%"}
MEANINGS = (
    "Half of the errors are smaller than the median error. The mean log error, or mean absolute log error, "
    "decides a contest; 0.1 is about 10%. The bias is the median error with its sign, and is positive where "
    "predictions are too high. The 80% interval is the range given with each price, and should hold four "
    "prices in five. Its width follows the latest errors, so it may not suit the training period."
)


def estimator_name(estimator: str) -> str:
    return ESTIMATOR_NAMES.get(estimator, estimator.replace("_", " "))


def accuracy_sentence(contents: Contents) -> str | None:
    if (own := contents.own("holdout")) is None:
        return None
    things = f"{contents.presentation.noun}s"
    sentence = (
        f"On {things} that it had never seen, half of its prices were within {own.mdape:.1%} of the actual"
    )
    baselines = contents.figures.query("estimator == @BASELINE and split == 'holdout'")
    if own.estimator == BASELINE or baselines.empty:
        return f"{sentence} price."
    return f"{sentence} price. The baseline, a plain recent median, managed {baselines['mdape'].iloc[0]:.1%}."


def accuracy_section(contents: Contents) -> list[Markup]:
    figures, things = contents.figures, f"{contents.presentation.noun}s"
    if contents.own("holdout") is None:
        return [note(f"The hold-out had no unseen {things}, so this model's accuracy is unknown.")]
    is_own = figures["model_id"] == contents.model.model_id
    own, rivals = figures[is_own], figures[~is_own & figures["split"].isin(["holdout", "defended"])]
    names = [
        f"The champion before it, model {rival.model_id}"
        if rival.split == "defended"
        else estimator_name(rival.estimator).capitalize()
        for rival in rivals.itertuples()
    ]
    compared = pd.concat(
        [
            own[own["split"] == "holdout"].assign(case=f"This model, on unseen {things}"),
            rivals.assign(case=[f"{name}, on the same" for name in names]),
            own[own["split"] == "holdout_seen"].assign(case=f"This model, on {things} seen before"),
            own[own["split"] == "train"].assign(case="This model, in the training period"),
        ]
    )
    return [
        heading("Accuracy"),
        table(compared, "", FORMATS, headers=HEADERS),
        footnote(f"{MEANINGS} The baseline is {contents.subject.baseline_words}."),
        paragraph(
            "A new model, the challenger, must win a contest on the hold-out against the published one, the "
            "champion, with 95% confidence. The baseline is the champion until one does. The recorded reason "
            f"for publishing this model: “{contents.reason}”."
        ),
        heading("Which rows are counted"),
        bullets([_training_counts(contents), _holdout_counts(contents), _sample_counts(contents)]),
    ]


def _training_counts(contents: Contents) -> str:
    model, rows = contents.model, f"{contents.noun}s"
    sentences = [f"The model learnt from {model.training_rows:,} {rows}."]
    most = model.record.get("settings", {}).get("max_training_rows", model.training_rows)
    if model.estimator != BASELINE and most < model.training_rows:
        sentences.append(f"All inform its recent prices, and a sample of {most:,} was used to fit it.")
    if (scored := contents.own("train")) is not None:
        if model.estimator != BASELINE:
            sentences.append(
                f"Each {contents.noun} is scored by a copy of the model that was fitted without it."
            )
        if extra := int(scored.rows) - model.training_rows:
            cause = (
                f"{extra:,} more that it did not learn from, as their prices were implausible or "
                "became known too late"
                if extra > 0
                else f"{-extra:,} fewer: some had nothing comparable before them"
            )
            sentences.append(f"The training period's errors count {cause}.")
    return " ".join(sentences)


def _holdout_counts(contents: Contents) -> str:
    noun, thing = contents.noun, contents.presentation.noun
    unseen = int(contents.own("holdout").rows)
    seen = int(found.rows) if (found := contents.own("holdout_seen")) else 0
    total = max(contents.holdout_rows, unseen + seen)
    if unseen == total:
        return f"The hold-out has {total:,} {noun}s. The model had seen none of them, and all count."
    parts = [f"{unseen:,} are the first {noun} of a {thing} not seen in training, and decided the contest"]
    parts += [f"{seen:,} are of {thing}s seen before"] * (seen > 0)
    again = total - unseen - seen
    parts += [f"{again:,} are further {noun}s of the unseen {thing}s, which count once each"] * (again > 0)
    return f"The hold-out has {total:,} {noun}s: {'; '.join(parts)}."


def _sample_counts(contents: Contents) -> str:
    count, noun, thing = len(contents.sample.sales), contents.noun, contents.presentation.noun
    scanned = min(contents.holdout_rows, ROWS_SCANNED)
    source = f"the hold-out's first {scanned:,}" if scanned < contents.holdout_rows else "the whole hold-out"
    sentence = f"The sketch, the fairness tables and the plots take {count:,} {noun}s: {source}"
    if count == scanned:
        return f"{sentence}."
    sentence += f", less {scanned - count:,} that only repeat a recent {noun} of the same {thing}."
    if count == contents.own("holdout").rows:
        return sentence
    return (
        f"{sentence} That is not the contest's rule: a {thing} seen long ago counts here, and an unseen one "
        f"does not if it repeats a {noun} that was left out."
    )
