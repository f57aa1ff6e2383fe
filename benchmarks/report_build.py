"""Time a whole report against saving its figures alone. The aim is a ratio of at most 1.5.

    python benchmarks/report_build.py [OUTPUT]

OUTPUT is a study's folder, which is copied. Without it, eight methods run on 50 splits of a simulated cohort.
The whole is everything from reading the store to writing the page. The figures alone are matplotlib's `savefig`
calls within that same build. Imports and font loading are left out by a first build that is not timed.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any
from unittest.mock import patch

from error_rate import simulate
from matplotlib.figure import Figure

import coxbench
from coxbench.report.build import Report

METHODS = ["clinical", "univariate", "pcr", "spcr", "pls", "spls", "ridge", "lasso"]
REPEATS = 3


def build(output: Path) -> tuple[float, list[float]]:
    """CPU seconds for the whole report, and for each image in it."""
    images, savefig = [], Figure.savefig

    def timed(figure: Figure, *arguments: Any, **options: Any) -> None:
        start = process_time()
        savefig(figure, *arguments, **options)
        images.append(process_time() - start)

    with patch.object(Figure, "savefig", timed):
        start = process_time()
        Report(coxbench.open_study(output)).write(force=True)
        return process_time() - start, images


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder)
        if len(sys.argv) > 1:
            shutil.copytree(Path(sys.argv[1]) / "store", output / "store")
        else:
            coxbench.run_study(
                simulate(0.7, 0), METHODS, splits=50, workers=0, output=output, report=False, tracking=False
            )
        builds = [build(output) for _ in range(1 + REPEATS)][1:]
    whole, figures = median(total for total, _ in builds), median(sum(images) for _, images in builds)
    print(f"report {whole:.2f} s; its {len(builds[0][1])} images alone {figures:.2f} s; ratio {whole / figures:.2f}")


if __name__ == "__main__":
    main()
