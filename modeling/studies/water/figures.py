"""The water paper's figures 4 to 8."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from modeling.reports.charts import INK, MUTED, PALETTE, new_chart
from modeling.reports.diagnostics import importance_bars, scatter
from modeling.studies.water.procedure import BASELINE, FULL, REDUCED, WaterResults
from modeling.studies.water.scores import METRIC_LABELS

COLOURS = dict(zip([FULL, *REDUCED.values()], PALETTE, strict=False)) | {BASELINE: MUTED}
DASHES = ("solid", "dashed", "dotted", "dashdot")


def elimination_curves(findings: WaterResults) -> Figure:
    figure, [axes] = new_chart(height=3.4)
    for ranking, steps in findings.tables["elimination"].groupby("ranking"):
        model, best = REDUCED[ranking], steps[steps["optimal"]].iloc[0]
        label = f"By {ranking} importance: best with {best['variable_count']} ({model})"
        style = "s-" if ranking == "impurity" else ".--"  # both stay visible where the rankings agree
        axes.plot(steps["variable_count"], steps["pcc"], style, ms=5, color=COLOURS[model], label=label)
        axes.plot(best["variable_count"], best["pcc"], "o", ms=12, mfc="none", color=COLOURS[model])
    axes.set(xlabel="Variables kept", ylabel="Mean PCC over the rounds")
    axes.xaxis.set_major_locator(MaxNLocator(15, integer=True))
    axes.invert_xaxis()
    axes.legend(loc="lower left")
    return figure


def error_curves(findings: WaterResults) -> Figure:
    figure, panels = new_chart(len(findings.curves), height=4.2)
    chosen = findings.tables["configurations"].set_index("model")
    for axes, (model, curves) in zip(panels, findings.curves.items(), strict=True):
        highest = np.nanmax(np.concatenate(list(curves.values())))
        dashes = dict(zip(sorted({mtry for mtry, _ in curves}), DASHES, strict=False))
        colours = dict(zip(sorted({nodesize for _, nodesize in curves}), PALETTE, strict=False))
        for (mtry, nodesize), errors in curves.items():
            trees = np.arange(1, len(errors) + 1)
            axes.plot(trees, errors / highest, color=colours[nodesize], ls=dashes[mtry], lw=0.9)
        ntree, mtry, nodesize = chosen.loc[model, ["ntree", "mtry", "nodesize"]]
        axes.plot(ntree, curves[mtry, nodesize][ntree - 1] / highest, "o", ms=9, mfc="none", color=INK)
        axes.set(title=model, xlabel="Trees")
        keys = [Line2D([], [], color=INK, ls=dash, lw=0.9, label=f"mtry {m}") for m, dash in dashes.items()]
        axes.legend(handles=keys, fontsize=7.5, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)
    panels[0].set_ylabel("Out-of-bag error, as a share of the highest")
    keys = [Line2D([], [], color=colour, label=f"nodesize {size}") for size, colour in colours.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return figure


def accuracy_boxes(findings: WaterResults) -> Figure:
    figure, panels = new_chart(2, rows=2, height=5.2)
    jitter = np.random.default_rng(0)
    for axes, (metric, label) in zip(panels, METRIC_LABELS.items(), strict=True):
        scores = {
            m: own[metric].dropna() for m, own in findings.tables["rounds"].groupby("model", sort=False)
        }
        lines = {"color": INK, "lw": 1.2}
        axes.boxplot(
            list(scores.values()), tick_labels=list(scores), showfliers=False, widths=0.55, medianprops=lines
        )
        for position, (model, values) in enumerate(scores.items(), 1):
            across = position + jitter.uniform(-0.2, 0.2, len(values))
            axes.plot(across, values, "o", ms=3.5, mew=0, alpha=0.7, color=COLOURS[model])
        axes.set_title(label)
        axes.grid(axis="x", visible=False)
    return figure


def observed_and_predicted(findings: WaterResults) -> Figure:
    figure, panels = new_chart(2, rows=2, height=6.6, share=True)
    observed = findings.observed
    ends = np.array([observed.min(), observed.max()])
    for axes, (model, predicted) in zip(panels, findings.predicted.items(), strict=True):
        slope, intercept = np.polyfit(observed, predicted, 1)
        scatter(axes, observed, predicted, COLOURS[model])
        axes.plot(ends, ends, color=MUTED, ls="dashed", lw=0.9, label="Perfect agreement")
        sign = "+" if intercept >= 0 else "\N{MINUS SIGN}"
        equation = f"Predicted = {slope:.2f} \N{MULTIPLICATION SIGN} observed {sign} {abs(intercept):,.2f}"
        axes.plot(ends, slope * ends + intercept, color=INK, lw=1.1, label=equation)
        axes.set(title=model, xlabel="Observed", ylabel="Predicted")
        axes.legend(loc="upper left", fontsize=8)
        axes.label_outer()
    return figure


def importance_rankings(findings: WaterResults) -> Figure:
    table = findings.tables["importance"].set_index("variable")
    figure, (left, right) = new_chart(2, height=1.1 + 0.19 * len(table))
    importance_bars(left, table["permutation"], "Rise in out-of-bag squared error, %", COLOURS["RFR-red-P"])
    shares = 100 * table["impurity"] / table["impurity"].sum()
    importance_bars(right, shares, "Share of the fall in impurity, %", COLOURS["RFR-red-N"])
    left.set_title("Permutation importance (PVI)")
    right.set_title("Impurity importance (NVI)")
    return figure
