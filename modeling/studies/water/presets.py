"""How much of the paper's grid a study runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """The defaults are the paper's own."""

    name: str
    replications: int = 8
    folds: int = 10
    max_trees: int = 2000
    nodesizes: tuple[int, ...] = (1, 3, 10, 20, 50)
    mtry_shares: tuple[float, ...] = (0.2, 1 / 3, 0.5, 0.9)
    # Growth stops once a batch of trees lowers the best out-of-bag error by less than this share.
    settled_gain: float | None = None
    # Elimination drops `stride` variables at a time until this many are left, and then one at a time.
    every_count_up_to: int = 15
    stride: int = 1

    def mtry_values(self, variables: int) -> list[int]:
        return sorted({max(1, int(share * variables)) for share in self.mtry_shares})

    def variable_counts(self, variables: int) -> list[int]:
        wide_steps = range(variables, self.every_count_up_to, -self.stride)
        return [*wide_steps, *range(min(variables, self.every_count_up_to), 0, -1)]


PRESETS = {
    preset.name: preset
    for preset in (
        Preset("quick", replications=2, folds=3, max_trees=80, every_count_up_to=8, stride=7),
        Preset("default", replications=2, max_trees=480, settled_gain=0.005, stride=3),
        Preset("paper"),
    )
}
