"""The two markets, and the training, gating and publishing that they share."""
