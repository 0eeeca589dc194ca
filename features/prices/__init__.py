"""This package makes features from earlier prices: the market's level, nearby prices and hedonic effects."""
