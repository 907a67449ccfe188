"""Training by the default recipe, and choosing among changes to it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

from . import _core
from ._arrays import Values
from ._errors import ArgumentError
from ._model import Model
from ._ranks import Communicator, ranks_of
from ._results import Evaluation, Placement
from ._samples import samples_of
from ._settings import Recipe, RecipeOnHardware, Task, refuse_unknown


def train(
    x: Values,
    y: Values,
    weights: Values | None = None,
    *,
    task: Task | None = None,
    scale: bool = True,
    stopping_share: float = 0.1,
    seed: int = 0,
    **settings: Unpack[RecipeOnHardware],
) -> Model:
    """Trains a model by the default recipe, with any changes that `settings` makes.

    It sets `stopping_share` of the rows aside, keeps the epoch that does best on them, and learns
    scaling, fill values and categories from the others. The model holds that preprocessing.
    """
    refuse_unknown(settings, RecipeOnHardware)
    loss = settings.get("loss")
    samples = samples_of(x, y, weights, task=task, losses=[loss] if loss else [], scale=scale)
    settings["loss"] = loss or samples.usual_loss
    conditions = {"stopping_share": stopping_share, "seed": seed}
    return samples.model_of(_core.train(samples.core, {**settings, **conditions}))


@dataclass(frozen=True)
class SweepResult:
    """`ranking` is best first, with failures last. `model` is the best, trained on all the rows."""

    ranking: list[Evaluation] = field(repr=False)
    model: Model | None
    criterion: str
    seconds: float
    placement: Placement = field(repr=False)


class _Grid:
    """The library's grids hold text, so each value goes there as its repr."""

    def __init__(self, grid: Mapping[str, Iterable[Any]]) -> None:
        refuse_unknown(grid, Recipe)
        self.patterns: list[tuple[str, str]] = []
        self.values: dict[str, dict[str, Any]] = {}
        for name, given in grid.items():
            if isinstance(given, str) and name != "layers":
                raise TypeError(f"the grid needs a list of values for {name}, not {given!r}")
            values = [given] if isinstance(given, str) else list(given)
            if not values:
                raise ArgumentError(f"the grid has no values for {name}")
            if name == "layers":
                alternatives = [layers or "" for layers in values]
                self.values[name] = {"": None}
            else:
                self.values[name] = {repr(value): value for value in values}
                alternatives = [re.sub(r"[{|}\\]", r"\\\g<0>", text) for text in self.values[name]]
            self.patterns.append((name, "{" + "|".join(alternatives) + "}"))

    def look_up(self, texts: dict[str, str]) -> dict[str, Any]:
        return {name: self.values[name].get(text, text) for name, text in texts.items()}


def sweep(
    x: Values,
    y: Values,
    grid: Mapping[str, Iterable[Any]],
    weights: Values | None = None,
    *,
    folds: int = 5,
    repeats: int = 1,
    held_out: float | None = None,
    criterion: Literal["loss", "mse", "log_loss", "accuracy"] | None = None,
    refit: bool = True,
    on_progress: Callable[[int, int], object] | None = None,
    communicator: Communicator | None = None,
    task: Task | None = None,
    scale: bool = True,
    stopping_share: float = 0.1,
    seed: int = 0,
    **settings: Unpack[RecipeOnHardware],
) -> SweepResult:
    """Ranks every combination in `grid` by cross-validation, and trains the best on all rows.

    The grid lists values for any settings of the recipe. In layers, `{a|b}` stands for each
    alternative in turn. `on_progress` hears how many models are done, and of how many. With
    an mpi4py `communicator`, its ranks share out the models, and rank 0 alone gets `model`.
    """
    refuse_unknown(settings, RecipeOnHardware)
    if twice := grid.keys() & settings.keys():
        raise TypeError(f"{', '.join(sorted(twice))} cannot be both fixed and in the grid")
    axes = _Grid(grid)
    losses = [
        loss for loss in (settings.get("loss"), *axes.values.get("loss", {}).values()) if loss
    ]
    samples = samples_of(x, y, weights, task=task, losses=losses, scale=scale)
    settings["loss"] = settings.get("loss") or samples.usual_loss
    options = {
        "folds": folds,
        "repeats": repeats,
        "held_out": held_out,
        "criterion": criterion,
        "refit": refit,
        "on_progress": on_progress,
        "communicator": ranks_of(communicator),
        "stopping_share": stopping_share,
        "seed": seed,
    }
    ranking, winner, chosen, seconds, placement = _core.sweep(
        samples.core, axes.patterns, axes.look_up, {**settings, **options}
    )
    model = samples.model_of(winner) if winner else None
    return SweepResult(ranking, model, chosen, seconds, placement)
