"""Run the published benchmarks, or the named ones, and print their tables and any misses."""

import argparse
import importlib
import inspect
import os
import secrets
import subprocess
import sys
import time

from harness import configured, describe_machine

PACKAGES = ["fastgnb", "numpy", "scikit-learn", "numba", "onnxruntime", "mlpack", "river", "pandas",
            "polars", "pyarrow", "dask", "dask-ml"]  # fmt: skip
# Each section's module and title.
SECTIONS = {
    "sklearn": ("batches", "Against scikit-learn"),
    "avx2": ("batches", "The same with the AVX2 kernels"),
    "rivals": ("rivals", "Against the other rivals and the hardware"),
    "middle": ("middle", "Thousands of rows"),
    "threads": ("middle", "What more threads gain"),
    "float32": ("rivals", "float32, with many classes"),
    "mixed": ("mixed", "Tables with text"),
    "small": ("small", "Small batches"),
    "tuning": ("tuning", "TunedNB"),
    "one_row": ("rows", "One row"),
    "records": ("rows", "Records"),
    "river": ("rows", "river"),
    "serving": ("serving", "The predictor"),
    "latency": ("rows", "Latency"),
    "start_up": ("rows", "Start-up"),
    "cliffs": ("cliffs", "Cliffs"),
    "scaling": ("batches", "Scaling"),
    "gaps": ("features", "Gaps"),
    "sparse": ("features", "Sparse data"),
    "dask": ("features", "Dask"),
    "others": ("features", "Other calls"),
    "cells": ("cells", "Every method and kind of input"),
}
ONLY_IF_NAMED = {"cliffs", "others"}


def measure(name, options):
    """Each section gets a process of its own, free of other peers' spinning threads."""
    # Let OpenBLAS pick its best kernels.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    if name == "avx2":
        environment["FASTGNB_TARGET"] = "avx2"
    flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
    print(f"\n## {SECTIONS[name][1]}\n", flush=True)
    start = time.perf_counter()
    command = [sys.executable, "-X", "utf8", __file__, name, "--here", *flags]
    status = subprocess.run(command, env=environment, check=False).returncode
    print(f"\n{'FAILED after' if status else 'Took'} {time.perf_counter() - start:.0f} s.")
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--data", help="a folder with adult.csv.gz and spambase.csv.gz")
    parser.add_argument("--chart", help="where the section 'rivals' draws its chart")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    names, is_here = options.pop("sections"), options.pop("here")
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    if is_here:
        section = getattr(importlib.import_module(SECTIONS[names[0]][0]), names[0])
        wanted = inspect.signature(section).parameters
        print(section(**{key: value for key, value in options.items() if key in wanted}))
        return
    print(f"{describe_machine(PACKAGES)}. Seed {options['seed']}.")
    skipped = ONLY_IF_NAMED if "avx512" in configured("target") else ONLY_IF_NAMED | {"avx2"}
    names = names or [name for name in SECTIONS if name not in skipped]
    if failed := [name for name in names if not measure(name, options)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
