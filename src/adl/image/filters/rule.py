"""How the codes of a group are shrunk."""

from typing import NamedTuple


class Rule(NamedTuple):
    """A code is scaled by g = s / (s + 1), where s = e^2 + slope e and e = (pilot / level)^2.

    Without a pilot the code stands in for it, which makes a smooth threshold; with one and a large
    slope this is Wiener's filter. With a ``ridge``, the group's patches are also regressed on each
    other (Herbreteau and Kervrann, 2022), and the two estimates are blended.
    """

    level: float  # in deviations of the atom's noise
    slope: float = 0
    pooling: float = 0  # the share of e that is the atom's mean over the group
    mean_energy: float = 1  # a factor on e in the group's mean patch
    ridge: float = 0  # in energies of a patch's noise
    restored: float = 0  # the share of what g removes that the regression gives back
    refitted: float = 0  # the share of what g keeps that comes from the regression
    overshoot: float = 0  # moves the pilot away from the code, whose noise it partly shares
    activity: float = 0  # busy groups are shrunk harder, by this power of their energy
    lead_ridge: float = 200  # in variances; holds back the share that follows a lead plane
    taper: float = 2.5  # how much more a patch's middle weighs in the average: Kaiser's beta
    favour_sparse: bool = True  # groups that keep less noise weigh more in the average
