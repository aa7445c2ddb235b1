"""Moving atoms from where they do little to where more are needed."""

import numpy as np

from adl._core import kernels
from adl._estimator.validation import read_rows, working_dtype
from adl._numeric.linalg import row_norms, unit_rows
from adl.metrics import nearest_atoms
from adl.synthesis.approximation import Approximation
from adl.synthesis.base import distinct_rows, without_offset

_OPTIMISM = 6  # a split gains more than the residuals show, once its users are coded afresh
_LEAST_SPREAD = 0.005  # below this squared tangent, the halves would have a cosine above 0.99
_SAMPLED_USERS = 256


def worst_samples(
    X: np.ndarray, mask: np.ndarray | None, errors: np.ndarray, count: int
) -> np.ndarray:
    """Up to ``count`` different samples, worst coded first; missing entries are zero."""
    count = min(count, len(errors))
    rows = np.flatnonzero(errors >= np.partition(errors, -count)[-count])
    rows = rows[np.argsort(-errors[rows], kind="stable")[:count]]
    samples = read_rows(X, rows, working_dtype(X), None)
    if mask is not None:
        samples = np.where(mask[rows], samples, 0)
    samples = samples[errors[rows] > np.finfo(samples.dtype).eps ** 0.5 * row_norms(samples)]
    return distinct_rows(samples)


def replace_unused(fit: Approximation, unused: np.ndarray, signed: bool = True) -> np.ndarray:
    """Turn the atoms where ``unused`` holds into the worst coded samples; return those changed.

    Of two equal atoms, pursuit only ever uses the first, so this removes exact duplicates too.
    """
    atoms = np.flatnonzero(unused)
    if not len(atoms):
        return atoms
    samples = unit_rows(worst_samples(fit.X, fit.mask, fit.errors, len(atoms)))
    common = fit.n_users.argmax()
    if signed and fit.n_users[common] == len(fit.X) < len(fit.coefs):  # an offset, plus others
        rests, parallel = without_offset(samples, fit.atoms[common])
        samples[parallel] = unit_rows(rests[parallel])
    fit.atoms[atoms[: len(samples)]] = samples
    return atoms[: len(samples)]


def split_overloaded(
    fit: Approximation, energies: np.ndarray, share: float = 1, shrunk: bool = False
) -> np.ndarray:
    """Give up rarely used and near-duplicate atoms, to split others in two; return those changed.

    An atom that stands for two true ones leaves their difference in its users' residuals. An atom
    whose neighbour can take over costs only its energy times their squared sine to give up.
    ``share``, from 0 to 1, is how many of the usual number of splits may be made. ``shrunk``
    codes, as the lasso's are, leave some of each atom in its users' residuals, which is no spread;
    and a wrong split costs them more, so it must pay without optimism.
    """
    atoms = fit.atoms
    neighbours, cosines = nearest_atoms(atoms, n_jobs=fit.n_jobs)
    losses = energies * (1 - cosines**2)
    costliest = np.argsort(losses, kind="stable")[::-1]
    spare = costliest[fit.n_users[costliest] > 0].tolist()
    direction, scratch = np.empty_like(atoms[0]), np.empty_like(atoms[0])
    changed: list[int] = []
    settled = set()
    most = max(1, len(atoms) // 10)
    for atom in np.argsort(-fit.atom_loads(), kind="stable")[:most].tolist():
        if len(changed) >= 2 * most * share:
            break
        while spare and spare[-1] in settled:
            spare.pop()
        if not spare or atom in settled or atom == spare[-1] or not energies[atom]:
            continue
        users = fit.users(atom)
        if not len(users):
            break
        sampled = users[:: -(-len(users) // _SAMPLED_USERS)]
        apart = atoms[atom] if shrunk else None
        spread = kernels.ksvd.leading_direction(fit.residuals, sampled, apart, direction, scratch)
        gain = spread * len(users)
        if gain < _LEAST_SPREAD * energies[atom]:
            continue
        if (1 if shrunk else _OPTIMISM) * gain <= losses[spare[-1]]:
            break
        pair, offset = [atom, spare.pop()], np.sqrt(min(gain / energies[atom], 1)) * direction
        atoms[pair[1]], atoms[atom] = atoms[atom] - offset, atoms[atom] + offset
        changed += pair
        settled |= {*pair, neighbours[pair[1]]}
    atoms[changed] = unit_rows(atoms[changed])
    return np.array(changed, np.intp)
