"""Three-way clustering: a label for each row, column and layer, with the least squared error about the block means."""

from dcc.models.spec import GRID_FLAGS, MAX_ITER, Flag, ModelSpec

SPEC = ModelSpec(
    "Triclustering",
    f"{__name__}.estimator",
    (
        *GRID_FLAGS,
        Flag("n_layer_clusters", int, "the grid's size"),
        Flag("scale_layers", bool, "give each layer a mean of 0 and a deviation of 1"),
        Flag("n_init", int, "how many starts to try on the sample"),
        MAX_ITER,
    ),
)
