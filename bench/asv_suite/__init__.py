"""Our side of each case under airspeed velocity: asv run"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

from bench.harness import Unavailable, all_cases

CASES = all_cases()


class Cases:
    params = (list(CASES),)
    param_names = ("case",)
    timeout = 600

    def setup(self, name):
        try:
            self.trial = CASES[name]()
        except Unavailable as reason:
            raise NotImplementedError(reason) from None  # asv's way to skip

    def time_adl(self, name):
        self.trial.ours()
