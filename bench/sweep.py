"""Time jobs on seeded random shapes, worst ratio last: python -m bench.sweep [PATTERN]

A module in cases/ may have ``SWEEP``, a dict from a name to a function from a ``Shape`` to a
``Trial``, or to None if the job cannot take that shape. Set ADL_SIMD for another instruction set.
"""

import argparse
import re

import numpy as np
from threadpoolctl import threadpool_limits

from bench.harness import Shape, all_cases, best_time


def random_shape(rng: np.random.Generator, max_work: float) -> Shape:
    def spread_over(low: int, high: int) -> int:
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    while True:
        n, d, m = spread_over(1, 10**6), spread_over(8, 8000), spread_over(8, 4000)
        if n * (d + 32) * (m + 32) <= max_work:
            dtype, order = rng.choice(["float32", "float64"]), rng.choice(["C", "F"])
            return Shape(
                n, d, m, spread_over(1, m), str(dtype), str(order), int(rng.integers(1, 3))
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression for jobs")
    parser.add_argument("--shapes", type=int, default=20, help="for each job")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-work", type=float, default=5e9, help="samples x features x atoms")
    options = parser.parse_args()
    for name, prepare in all_cases("SWEEP").items():
        if not re.search(options.pattern, name):
            continue
        rng, rows = np.random.default_rng(options.seed), []
        while len(rows) < options.shapes:
            shape = random_shape(rng, options.max_work)
            with threadpool_limits(shape.threads):
                if (trial := prepare(shape)) is None:
                    continue
                ours = best_time(trial.ours, 0.03)[0]
                peer = min((best_time(p, 0.03)[0] for p in trial.peers.values()), default=np.nan)
                floor = best_time(trial.floor, 0.03)[0] if trial.floor else np.nan
            rows.append((peer / ours, ours / floor, ours, shape))
        print(f"{name}\n  speed-up  x floor          ms  {', '.join(Shape._fields)}")
        for speed_up, distance, ours, shape in sorted(
            rows, key=lambda r: np.fmax(1 / r[0], r[1] / 1e6)
        ):
            print(f"  {speed_up:8.2f} {distance:8.2f} {1e3 * ours:11.3f}  {tuple(shape)}")
        speed_up, distance = np.exp(np.log([row[:2] for row in rows]).mean(axis=0))
        print(f"  {speed_up:8.2f} {distance:8.2f} geometric mean", flush=True)


if __name__ == "__main__":
    main()
