"""Run every benchmark and rewrite the results in docs/benchmarks.md, or print the named ones."""

import argparse
import importlib
import os
import secrets
import subprocess
import sys
from pathlib import Path

from harness import describe_machine

import fastgnb

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- benchmarks/run.py writes everything below this line. -->"
PACKAGES = ["fastgnb", "numpy", "scikit-learn", "numba", "onnxruntime", "mlpack", "river", "pandas",
            "polars", "pyarrow", "dask", "dask-ml"]  # fmt: skip
# Each section's module and title.
SECTIONS = {
    "sklearn": ("batches", "Against scikit-learn"),
    "avx2": ("batches", "The same with the AVX2 kernels"),
    "peers": ("batches", "Against the other peers and the hardware"),
    "one_row": ("rows", "One row"),
    "latency": ("rows", "Latency"),
    "start_up": ("rows", "Start-up"),
    "scaling": ("batches", "Scaling"),
    "gaps": ("features", "Gaps"),
    "sparse": ("features", "Sparse data"),
    "dask": ("features", "Dask"),
    "others": ("features", "Other calls"),
    "cells": ("cells", "Every method and kind of input"),
}


def measure(name, seed, chart):
    """Each section gets a process of its own, free of other peers' spinning threads."""
    # Let OpenBLAS pick its best kernels.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    if name == "avx2":
        environment["FASTGNB_TARGET"] = "avx2"
    command = [sys.executable, "-X", "utf8", __file__, name, f"--seed={seed}", "--here"]
    command += [f"--chart={chart}"] if chart and name == "peers" else []
    body = subprocess.check_output(command, env=environment, encoding="utf-8")
    print(section := f"## {SECTIONS[name][1]}\n\n{body}", flush=True)
    return section


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--chart", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    if arguments.here:
        (name,) = arguments.sections
        section = getattr(importlib.import_module(SECTIONS[name][0]), name)
        print(section(arguments.seed, *filter(None, [arguments.chart])))
    elif arguments.sections:
        for name in arguments.sections:
            measure(name, arguments.seed, None)
    else:
        names = [name for name in SECTIONS if name != "avx2" or fastgnb._core.target == "avx512"]
        results = [measure(name, arguments.seed, DOCS / "images/benchmark.png") for name in names]
        page = DOCS / "benchmarks.md"
        method = page.read_text("utf-8").partition(MARKER)[0]
        machine = f"Measured on: {describe_machine(PACKAGES)}. Seed {arguments.seed}.\n"
        page.write_text("\n".join([f"{method}{MARKER}\n", machine, *results]), "utf-8")


if __name__ == "__main__":
    main()
