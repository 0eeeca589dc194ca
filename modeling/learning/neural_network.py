"""This module fits a small neural network, whose smooth answers err in other ways than the steps of trees do.

scikit-learn's network has only squared loss, which a register's forced sales would drag down.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from modeling.learning.estimators import FitJob, capped_weights, typical_deviation

WIDTHS = (96, 32)  # These are the sizes of the two hidden layers.
SOFT_LIMIT = 3.0  # No input lies further from its mean than this many standard deviations.
WARM_UP_SHARE = 0.1
MIN_BATCH_ROWS, MAX_BATCH_ROWS, FEWEST_BATCHES = 16, 512, 16
# `weight_decay` is stated for this many rows. Fewer rows need much more, or the network learns them by heart.
DECAY_ROWS, DECAY_EXPONENT, MAX_DECAY = 45_000, 0.8, 20
MOMENTUM, MEMORY = 0.9, 0.99  # These are Adam's decay rates for the gradient and for its square.


@dataclass(frozen=True)
class Network:
    """Beyond the range of its training rows a feature changes nothing more, as in a tree."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    # Each layer is a matrix of weights, whose last row has the biases.
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Predict in double precision, so that a row's price does not depend on the rows beside it."""
        inputs = self.inputs(features.astype(np.float64))
        return _outputs(inputs, [self.first, self.second, self.last])[-1][:, 0]

    def inputs(self, features: np.ndarray) -> np.ndarray:
        standard = (features.clip(self.low, self.high) - self.mean) / self.deviation
        return standard / np.sqrt(1 + (standard / SOFT_LIMIT) ** 2)


def fit_neural_network(job: FitJob) -> Network:
    """Minimise Huber's loss with AdamW. The learning rate rises at first, and then falls to zero."""
    parameters, random = job.part.parameters, np.random.default_rng(job.seed)
    features, target = job.features[job.rows], job.target[job.rows]
    middle, unit = np.median(target), 1.5 * typical_deviation(target)
    sizes = [features.shape[1], *WIDTHS, 1]
    layers = [_first_guess(*shape, random) for shape in pairwise(sizes)]
    mean, deviation = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float) + 1e-6
    ranges = np.array([features.min(axis=0), features.max(axis=0), mean, deviation], np.float32)
    network = Network(*ranges, *layers)
    inputs, target = network.inputs(features), ((target - middle) / unit).astype(np.float32)

    batch_rows = int(np.clip(len(target) // FEWEST_BATCHES, MIN_BATCH_ROWS, MAX_BATCH_ROWS))
    steps = int(np.clip(parameters["epochs"] * len(target) // batch_rows, 1, parameters["max_steps"]))
    weight = capped_weights(job.weight[job.rows], parameters["full_weight_share"])
    batches = random.choice(len(target), (steps, batch_rows), p=weight / weight.sum())
    decay = min(parameters["weight_decay"] * (DECAY_ROWS / len(target)) ** DECAY_EXPONENT, MAX_DECAY)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step, batch in enumerate(batches, 1):
        warming, cooling = step / WARM_UP_SHARE, (steps + 1 - step) / (1 - WARM_UP_SHARE)
        rate = parameters["learning_rate"] * min(warming, cooling) / steps
        gradients = _gradients(inputs[batch], target[batch], layers, parameters["huber_reach"])
        for layer, gradient, mean, square in zip(layers, gradients, means, squares, strict=True):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - MEMORY) * (gradient**2 - square)
            layer *= 1 - rate * decay
            layer -= rate * mean / (np.sqrt(square / (1 - MEMORY**step)) + 1e-8)
    layers[-1] *= unit
    layers[-1][-1] += middle
    return network


def _first_guess(inputs: int, outputs: int, random: np.random.Generator) -> np.ndarray:
    """The last layer starts small, so that the first predictions are near the median."""
    weights = random.normal(size=(inputs, outputs)) / np.sqrt(inputs) * (1 if outputs > 1 else 0.1)
    return np.vstack([weights, np.zeros(outputs)], dtype=np.float32)


def _outputs(inputs: np.ndarray, layers: list[np.ndarray]) -> list[np.ndarray]:
    """Return the inputs, and then what each layer makes of the one before."""
    outputs = [inputs]
    for layer in layers:
        values = outputs[-1] @ layer[:-1]
        values += layer[-1]
        outputs.append(values if layer is layers[-1] else np.maximum(values, 0, out=values))
    return outputs


def _gradients(
    inputs: np.ndarray, target: np.ndarray, layers: list[np.ndarray], reach: float
) -> list[np.ndarray]:
    *outputs, predicted = _outputs(inputs, layers)
    slopes = ((predicted - target[:, None]) / reach).clip(-1, 1) / len(target)
    gradients = []
    for layer, before in zip(layers[::-1], outputs[::-1], strict=True):
        gradients.append(np.vstack([before.T @ slopes, slopes.sum(axis=0)]))
        if before is not inputs:
            slopes = np.dot(slopes, layer[:-1].T) * (before > 0)
    return gradients[::-1]
