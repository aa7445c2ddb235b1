"""Print each benchmark beside its peers: python -m bench.compare [PATTERN] [--threads N ...]"""

import argparse
import re

from threadpoolctl import threadpool_limits

from adl._core.threads.budget import thread_count
from bench.harness import Trial, Unavailable, all_cases, best_time


def report(trial: Trial, peers: str) -> None:
    def line(name: str, seconds: float, ratio: str, result: object) -> None:
        checked = trial.quality and result is not None
        quality = f"{trial.quality_name} {trial.quality(result):.6g}" if checked else ""
        print(f"  {name:<24}{1e3 * seconds:>12.3f} ms  {ratio:<24}{quality}".rstrip(), flush=True)

    ours, result = best_time(trial.ours)
    line("adl", ours, "", result)
    if trial.floor:
        floor, _ = best_time(trial.floor)
        line("bare GEMM", floor, f"adl takes {ours / floor:.2f}x", None)
    for name, peer in trial.peers.items():
        if re.search(peers, name):
            seconds, result = best_time(peer)
            line(name, seconds, f"adl is {seconds / ours:.2f}x as fast", result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression for cases")
    parser.add_argument("--peers", default="", help="regular expression for peers")
    parser.add_argument("--threads", type=int, nargs="+", default=[thread_count(None)])
    options = parser.parse_args()
    for name, prepare in all_cases().items():
        if not re.search(options.pattern, name):
            continue
        for threads in options.threads:
            print(f"{name} ({threads} thread{'s' * (threads > 1)})")
            try:
                with threadpool_limits(threads):
                    report(prepare(), options.peers)
            except Unavailable as reason:
                print(f"  skipped: {reason}")


if __name__ == "__main__":
    main()
