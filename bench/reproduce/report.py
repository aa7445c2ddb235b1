"""A Markdown page with figures, saved as it grows, so that an interrupted run leaves its part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


class Report:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "report.md"
        self.blocks: list[str] = []

    def add(self, block: str) -> None:
        print(block, end="\n\n", flush=True)
        self.blocks.append(block)
        self.path.write_text("\n\n".join(self.blocks) + "\n", encoding="utf-8")

    def table(self, header: list[str], rows: list[list], digits: int = 1) -> None:
        def cell(value: object) -> str:
            return f"{value:.{digits}f}" if isinstance(value, float | np.floating) else str(value)

        lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
        self.add("\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines))

    @contextmanager
    def figure(self, name: str, caption: str, panels: int = 1) -> Iterator[np.ndarray]:
        """Yields a row of axes to draw on."""
        figure = Figure(figsize=(4.6 * panels, 4), layout="constrained")
        yield figure.subplots(1, panels, squeeze=False)[0]
        figure.savefig(self.path.with_name(f"{name}.png"), dpi=130)
        self.add(f"![{caption}]({name}.png)")
