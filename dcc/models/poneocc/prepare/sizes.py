"""The sizes that all stages share."""

# How much of a matrix is studied in memory at once. Other bounds on memory are multiples of it.
SAMPLE_CELLS = 2**22
# However long they are.
FEWEST_ROWS = 128
# A matrix with fewer gives probes and tests little to go by.
FEW_CELLS = 1000
# Of choosing rows and columns in turn, from a good start. More let the strongest signal draw the others in.
N_ROUNDS = 3
