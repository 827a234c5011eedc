"""Peak memory, time and error of `basisfit fit` on Parquet files, beside DuckDB's time to sum them.

    python benchmarks/large.py [--scale 0.01] [--scratch FOLDER] [--method projection]

At full scale this needs 2 GB of disk. Each measurement is a process of its own, on Linux or macOS.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import reduce
from pathlib import Path

CASES = [(1, 10**7), (1, 10**8), (8, 10**6), (8, 10**7)]  # inputs, rows
FILE_ROWS = 10**6
NOISE = 0.5


def draw(inputs: int, rows: int, seed: int):
    """Uniform inputs by name, the true function, and the response."""
    import numpy as np

    generator = np.random.default_rng(seed)
    x = generator.random((inputs, rows))
    if inputs == 1:
        truth = np.sin(8 * x[0]) + 2 * np.exp(-100 * (x[0] - 0.6) ** 2)
    else:  # Friedman's first function, scaled down; three inputs have no effect
        truth = 2 * np.sin(np.pi * x[0] * x[1]) + 4 * (x[2] - 0.5) ** 2 + 2 * x[3] + x[4]
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return columns, truth, truth + NOISE * generator.standard_normal(rows)


def write(folder: Path, inputs: int, rows: int, method: str) -> dict[str, float]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    for index, start in enumerate(range(0, rows, FILE_ROWS)):
        columns, _, y = draw(inputs, min(FILE_ROWS, rows - start), seed=index + 1)
        pq.write_table(pa.table(columns | {"y": y}), folder / f"{index}.parquet", use_dictionary=False)
    return {}


def fit(folder: Path, inputs: int, rows: int, method: str) -> dict[str, float]:
    """The command itself, timed from after the imports to its summary: first in the process, then again."""
    import numpy as np

    import basisfit.estimators.on_files
    import basisfit.tables.files.parquet
    from basisfit.cli import run

    model, times = str(folder / "model.json"), []
    for _ in range(2):
        start = time.perf_counter()
        if status := run(["fit", str(folder / "*.parquet"), "--y", "y", "--method", method, "-o", model]):
            sys.exit(status)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    columns, truth, _ = draw(inputs, 20_000, seed=0)
    error = float(np.sqrt(np.mean((basisfit.load(model).predict(columns) - truth) ** 2)))
    return {"seconds": times[0], "again": times[1], "megabytes": peak / 1e6, "error": error}


def total(folder: Path, inputs: int, rows: int, method: str) -> dict[str, float]:
    import duckdb

    sums = ", ".join(f"sum({name})" for name in ["y", *(f"x{j}" for j in range(inputs))])
    connection, times = duckdb.connect(), []
    connection.execute("set enable_progress_bar = false")
    for _ in range(2):
        start = time.perf_counter()
        connection.execute(f"select {sums} from read_parquet(?)", [str(folder / "*.parquet")]).fetchall()
        times.append(time.perf_counter() - start)
    return {"seconds": min(times)}


def exchanged() -> None:
    """The pickled bytes that a cluster would move for one of 20 parts of a million rows, in each pass."""
    import pickle

    from basisfit.estimators.fitting import fit_models
    from basisfit.estimators.on_files import Columns
    from basisfit.estimators.options import projection_options, shrinkage_options
    from basisfit.estimators.output import Settings
    from basisfit.tables.files import open_table

    def runner(parts, tally, merge):
        sums = [tally(part, index) for index, part in enumerate(parts)]
        sizes.append(f"{len(pickle.dumps(tally)) / 1e6:.3f} out, {len(pickle.dumps(sums[0])) / 1e6:.3f} back")
        return reduce(merge, sums)

    for inputs in (1, 8):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), inputs, 20 * FILE_ROWS, "")
            with open_table([Path(folder, "*.parquet")]) as table:
                roles = Columns("y").roles(table)[0]
                for options in (shrinkage_options, projection_options):
                    sizes = []
                    fit_models(table, roles, Settings(options(dict.fromkeys(roles.inputs, "number"))), runner)
                    print(f"{inputs} inputs, {options.__name__.split('_')[0]}, MB: {'; '.join(sizes)}")


def measure(step: str, folder: str, inputs: int, rows: int, method: str) -> dict[str, float]:
    """A child inherits its parent's peak memory, so this process holds no data and writes no files."""
    command = [sys.executable, __file__, "--step", json.dumps([step, folder, inputs, rows, method])]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of rows")
    parser.add_argument("--scratch", help="where the files go; by default, the temporary folder")
    parser.add_argument("--method", choices=["shrinkage", "projection"], default="shrinkage")
    parser.add_argument("--step", type=json.loads, help=argparse.SUPPRESS)
    parser.add_argument("--bytes", action="store_true", help="print what a cluster would exchange instead")
    options = parser.parse_args()
    if options.bytes:
        exchanged()
        return
    if options.step:
        step, folder, *case = options.step
        print(json.dumps({"write": write, "fit": fit, "total": total}[step](Path(folder), *case)))
        return
    print("| inputs | rows | peak MB | first fit s | second fit s | DuckDB s | first fit / DuckDB | RMS error |")
    print("|---|---|---|---|---|---|---|---|")
    for inputs, full in CASES:
        rows = max(100, round(full * options.scale))
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            case = (folder, inputs, rows, options.method)
            measure("write", *case)
            duck = measure("total", *case)["seconds"]
            measure("fit", *case)  # compiles the kernels, if they are not yet cached
            ours = measure("fit", *case)
        print(
            f"| {inputs} | {rows:,} | {ours['megabytes']:.0f} | {ours['seconds']:.2f} | {ours['again']:.2f} "
            f"| {duck:.2f} | {ours['seconds'] / duck:.1f} | {ours['error']:.2g} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
