"""The crossovers between two ways of doing one job, which depend on the processor.

Either way gives the same result, up to rounding. ``python -m bench.tune`` measures each again.
"""

# Costs are in multiply-adds at GEMM's speed, about 3e10 a second.
THREAD_COST = 8e6  # the least job that repays handing half of it to another thread
SELECTION_COST = 24  # of thresholding one score
STREAMING_COST = 3  # of a multiply-add whose operand is read once, as in a matrix-vector product
WRITING_COST = 20  # of an entry of a large new array
OMP_STEP_COST = 2000  # of a step of OMP, whatever the dictionary's size

# Atoms times steps, from which OMP screens the atoms in 16 bits; by selection and bytes an entry.
OMP_SCREEN_FROM = {("omp", 4): 5000, ("omp", 8): 2048, ("ols", 4): 65537, ("ols", 8): 4097}
