"""The crossovers between two ways of doing one job, which depend on the processor.

Either way gives the same result, up to rounding. ``python -m bench.tune`` measures them again.
"""

import numpy as np

# Costs are in multiply-adds at GEMM's speed, about 3e10 a second.
THREAD_COST = 8e6  # the least job that repays handing half of it to another thread
SELECTION_COST = 24  # of thresholding one score
STREAMING_COST = 3  # of a multiply-add whose operand is read once, as in a matrix-vector product
GATHERING_COST = 5  # of a multiply-add with an atom that a sparse code picks out
WRITING_COST = 20  # of an entry of a large new array
READING_COST = 12  # of an entry of a matrix too large for the cache
OMP_STEP_COST = 2000  # of a step of OMP, whatever the dictionary's size

# Fewer rows share out the atoms among threads, and do not repay rounding them for a shortlist.
FEW_ROWS = 256

# Top-k coding shortlists atoms in the first precision that the processor and the shape suit. By
# bytes an entry of the data: (precision, least n_atoms / (k + 4), least n_features).
SHORTLISTS: dict[int, list[tuple[type, int, int]]] = {
    4: [(np.int16, 16, 32)],
    8: [(np.int16, 6, 1), (np.float32, 8, 1)],
}

# Rows over few atoms try every pattern of signs, if the table of those has at most so many entries
# and there are rows enough to repay making it.
SIGN_TABLE_SIZE = 3300
SIGN_TABLE_ROWS = 1000

# From so many atoms on, SRC does without a Gram matrix in full precision.
MANY_ATOMS = 1500

# Atoms times steps, from which OMP screens the atoms in 16 bits; by selection and bytes an entry.
OMP_SCREEN_FROM = {("omp", 4): 5000, ("omp", 8): 2048, ("ols", 4): 65537, ("ols", 8): 4097}

# A linear SVM goes from SMO to the interior-point method by these costs, in multiply-adds.
SMO_STEP_COST = 50  # of one variable in one step
INTERIOR_COST = 30.0  # of all steps, over one product of the rows with themselves
INTERIOR_START_COST = 2e6
