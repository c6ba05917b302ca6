"""The sizes that all stages share."""

# How much of a matrix is studied in memory at once. Other bounds on memory are multiples of it.
SAMPLE_CELLS = 2**22
# However long they are.
FEWEST_ROWS = 128
# With more cells than this for each entry, sums go by entries, and work that needs whole rows takes only some.
CELLS_PER_ENTRY = 32
# A matrix with fewer gives probes and tests little to go by.
FEW_CELLS = 1000
# Of choosing rows and columns in turn, from a good start. More let the strongest signal draw the others in.
N_ROUNDS = 3


def at_once(shape: tuple[int, int], sums_per_column: int) -> int:
    """How many candidates a pass sums for. Only where the rows are few and long would all outweigh the matrix."""
    return max(max(SAMPLE_CELLS // 2, shape[0] * shape[1] // 8) // (sums_per_column * shape[1]), 1)
