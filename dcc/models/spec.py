"""What dcc knows of a model before importing it, which takes seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    """An argument of a model's constructor, as `dcc fit` takes it. `kind` is a type, or the texts to choose from."""

    name: str
    kind: type | tuple[str, ...]
    help: str


@dataclass(frozen=True)
class ModelSpec:
    """`name` is that of the class in `module`, and is stored with each fit.

    A model that runs another one takes it as `base`, and names the `default_base`. On the command line, the flags
    that are not its own describe that base.
    """

    name: str
    module: str
    flags: tuple[Flag, ...] = ()
    default_base: str | None = None


MAX_ITER = Flag("max_iter", int, "the most iterations")
GRID_FLAGS = (Flag("n_row_clusters", int, "the grid's size"), Flag("n_column_clusters", int, "the grid's size"))
