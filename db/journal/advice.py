"""What to do about each alert. The keys are headings of docs/runbook.md, which says more."""

import re

# In a key, a word in capitals stands for a name or a number. The first key that fits is taken.
ADVICE = {
    "MARKET hold N": (
        "Compare the examples with their source. If the prices are true, run `release hold` with hold {N}. "
        "If not, run `retract` with hold {N}, or import a corrected file. Other rows are published meanwhile."
    ),
    "MARKET live accuracy": (
        "Intervals recalibrate by themselves. If a bias lasts, look for a changed source in "
        "analytics.batches, run `resume` if promotion is suspended, then `{MARKET} refresh` with retrain."
    ),
    "MARKET champion loses to baseline": (
        "Run `resume` if promotion is suspended, `retract` any bad batch, then run `{MARKET} refresh` with "
        "retrain. If it still loses, run it with replace_champion."
    ),
    "MARKET contests undecidable": (
        "Check that data is still arriving. In a thin market, raise holdout_days in its settings."
    ),
    "inbox files not loaded": (
        "The latest `inbox` run lists each file and why. Mend the file or the inbox's settings and move it "
        "into its market's folder, or remove it. Then run `inbox`."
    ),
    "settings invalid": (
        "Correct that key in pricegrove.toml. The last good settings stay in force, but commands and a "
        "restart fail until then."
    ),
    "low disk": "Move old backups away, or clear the inbox's done/ folders. Never delete in .pricegrove/.",
    "alerts undelivered": "Run `test alert`, and correct PRICEGROVE_WEBHOOK_URL if that fails.",
    "backup overdue": "Run `backup`, which names the cause if it fails. Is `housekeeping` paused?",
    "backup does not restore": (
        "Until this closes, do not count on the backups. Mend the cause, then run `housekeeping`, which "
        "writes a new backup and tries again."
    ),
    "JOB run overdue": "Read the log of the running `{JOB}`. If it is stuck, cancel it.",
    "SOURCE overdue": (
        "Run `indicators` or `scrape` for {SOURCE} and read the result. If the source is gone for good, "
        "switch it off in the settings."
    ),
    "JOB failed": "Read the log of the failed run, mend the cause, and run `{JOB}` again.",
    "scheduler down": "Start `pricegrove up`. If it runs, see that a worker is online under Work Pools.",
    "database unavailable": "Start `pricegrove up`, or mend what the cause names.",
}
GENERAL_ADVICE = "See the runbook."


def advice_for(key: str) -> str:
    for pattern, advice in ADVICE.items():
        if found := re.fullmatch(re.sub(r"\b[A-Z]+\b", r"(?P<\g<0>>.+)", pattern), key):
            return advice.format(**found.groupdict())
    return GENERAL_ADVICE
