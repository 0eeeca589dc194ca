"""This package holds the refresh and its policy, the registry of models, the ledger and backtests."""
