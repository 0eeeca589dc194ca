"""The refresh policy: screen, plan, decide and commit, with the registry, the ledger and backtests."""
