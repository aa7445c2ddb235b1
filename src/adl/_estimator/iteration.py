"""The one loop of all learners: ``max_iter``, ``tol``, history, progress, ``callback`` and Ctrl-C.

A learner is a generator that yields a `Pass` after each pass, for as long as it is asked. Its
``fit``, under ``@fitting``, ends with ``return iterate(self, passes)``.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from adl._core.threads.parallel import map_tasks
from adl._estimator.base import keep_on_interrupt
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_integer, check_number

Model = TypeVar("Model")
Callback = Callable[[Any], object] | None


class Pass(NamedTuple):
    """What a finished pass leaves.

    ``record`` sets every fitted attribute that is still missing. It is called only when the model
    is wanted, perhaps twice or in the middle of the next pass, so what it reads must not change.
    """

    objective: float
    record: Callable[[], object]
    size: float | None = None  # what tol is a share of, if the objective has no natural zero
    n_nonzero: float = 0  # must settle too, where the coder can trade it for the objective
    history: Mapping[str, float] = {}  # more attributes that hold one entry a pass


def iterate(
    model: Model, passes: Iterator[Pass | None], *, patience: int = 1, n_batches: int = 1
) -> Model:
    """Draw passes until ``patience`` in a row are calm; set ``objective_`` and ``n_iter_``.

    A pass of several batches may yield None after all but the last, to move the progress bar.
    """
    options = vars(model)
    max_iter = check_integer(options["max_iter"], "max_iter")
    tol, callback = check_number(options["tol"], "tol"), options.get("callback")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of the model, or None, not {callback!r}.")
    finished: list[Pass] = []
    n_calm, unit = 0, "it" if n_batches == 1 else "batch"
    try:
        with progress_bar(
            max_iter * n_batches, type(model).__name__, options["verbose"], unit
        ) as bar:
            for done in passes:
                bar.update()
                if done is None:
                    continue
                n_calm = n_calm + 1 if finished and _is_calm(finished[-1], done, tol) else 0
                finished.append(done)
                if len(finished) > 1:  # let go of the earlier pass's arrays
                    finished[-2] = finished[-2]._replace(record=object)
                stopped = callback is not None and callback(_recorded(model, finished))
                if stopped or n_calm == patience or len(finished) == max_iter:
                    break
        return _recorded(model, finished) if callback is None else model
    except KeyboardInterrupt as interrupt:
        if finished:
            keep_on_interrupt(_recorded(model, finished), interrupt)
        raise


def _is_calm(earlier: Pass, done: Pass, tol: float) -> bool:
    size = abs(done.objective) if done.size is None else done.size
    settled = abs(done.n_nonzero - earlier.n_nonzero) <= tol * done.n_nonzero
    return settled and abs(done.objective - earlier.objective) <= tol * size


def _recorded(model: Any, finished: list[Pass]) -> Any:
    finished[-1].record()
    model.objective_ = np.array([done.objective for done in finished])
    model.n_iter_ = len(finished)
    for name in finished[-1].history:
        setattr(model, name, np.array([done.history[name] for done in finished]))
    return model


def side_by_side(
    learners: Sequence[Iterator[Pass]], record: Callable[[], object], n_jobs: int | None
) -> Iterator[Pass]:
    """Endless, independent learners as one. ``record`` joins what their own records leave."""

    def record_all(parts: list[Pass]) -> None:
        for part in parts:
            part.record()
        record()

    while True:
        parts = map_tasks(next, learners, n_jobs)
        size = sum(abs(part.objective) if part.size is None else part.size for part in parts)
        yield Pass(sum(part.objective for part in parts), partial(record_all, parts), size)
