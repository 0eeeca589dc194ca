"""This regression on places chooses a form for each term, and is bootstrapped over whole districts.

Neighbouring places share their errors, so the textbook intervals would be far too narrow. Generalised least
squares could model those errors, but it relies on differences between neighbours. Accessibility is at its
noisiest there, so the coefficients would shrink towards zero.
"""

import numpy as np

DISTRICT_SPLITS = 4  # The region is halved this many times, which gives 16 districts.
DRAWS = 400
RANDOM_STARTS = 100
# This weak ridge penalty limits the coefficient of a term that hardly varies.
RIDGE = 0.0003


def bootstrap_coefficients(
    terms: list[np.ndarray], target: np.ndarray, positions: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a row of coefficients for each draw of a Bayesian bootstrap (Rubin, 1981).

    Each term has a column for each of its options. A draw uses the option that fits best, and gives the
    others a coefficient of 0.
    """
    table = np.column_stack([np.ones(len(target)), *terms, target])
    table[:, 1:] -= table[:, 1:].mean(axis=0)
    products = np.array([(table[own].T * weights[own]) @ table[own] for own in _districts(positions)])
    sizes = np.array([term.shape[1] for term in terms])
    firsts, random = sizes.cumsum() - sizes, np.random.default_rng(0)
    draws, best = np.zeros((DRAWS, sizes.sum())), firsts[None]
    for draw in draws:
        moments = np.tensordot(random.exponential(size=len(products)), products, 1)
        moments /= moments[0, 0]
        covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
        starts = np.vstack([best, firsts + random.integers(sizes, size=(RANDOM_STARTS, len(sizes)))])
        model, draw_coefficients = _search(covariance, starts, sizes)
        draw[model] = draw_coefficients
        best = np.unique(np.vstack([best, model]), axis=0)
    return draws


def _districts(positions: np.ndarray) -> list[np.ndarray]:
    """Divide the rows into compact groups of equal size, by halving each across its longest side."""
    groups = [np.arange(len(positions))]
    for _ in range(DISTRICT_SPLITS):
        ordered = [own[positions[own, positions[own].std(axis=0).argmax()].argsort()] for own in groups]
        groups = [half for own in ordered for half in np.array_split(own, 2)]
    return groups


def _search(covariance: np.ndarray, models: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Start from the best of the models, and change one term's option at a time while the fit improves."""
    term_of_option, explained = np.repeat(np.arange(len(sizes)), sizes), -np.inf
    while True:
        gram = covariance[models[:, :, None], models[:, None, :]] + RIDGE * np.eye(len(sizes))
        with_target = covariance[models, -1]
        coefficients = np.linalg.solve(gram, with_target[:, :, None])[:, :, 0]
        fits = (coefficients * with_target).sum(axis=1)
        pick = fits.argmax()
        if not fits[pick] > explained:
            return models[pick], coefficients[pick]
        models, explained = np.tile(models[pick], (len(term_of_option), 1)), fits[pick]
        models[np.arange(len(models)), term_of_option] = np.arange(len(models))
