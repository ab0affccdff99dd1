"""What the hardware allows: reading X and writing the output, and the peak multiply-add rate."""

from functools import cache

import numba
import numpy as np
from harness import best_time, configured
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = int(configured("doubles per vector"))
CHAINS = 12  # enough independent sums to hide the instruction's latency


@numba.njit(parallel=True)
def _read_and_write(words, out):
    n_threads = numba.get_num_threads()
    n_in, n_out = -(-len(words) // n_threads), -(-len(out) // n_threads)
    seen = np.zeros(n_threads, np.uint64)
    for t in numba.prange(n_threads):
        part, bits = words[t * n_in : (t + 1) * n_in], np.uint64(0)
        for i in range(len(part)):
            bits ^= part[i]
        out[t * n_out : (t + 1) * n_out] = bits
        seen[t] = bits
    return seen


def memory_limit(X, output_bytes):
    """Seconds for all cores to read contiguous X and fill a fresh output."""
    words = X.ravel("K").view(np.uint8)[: X.nbytes // 8 * 8].view(np.uint64)
    _read_and_write(words[:0], np.empty(0, np.uint64))  # compile it
    return best_time(lambda: _read_and_write(words, np.empty(output_bytes // 8, np.uint64)))


@intrinsic
def _multiply_adds(context, n_steps, factor):
    """Run n_steps * CHAINS fused multiply-adds on vectors as wide as fastgnb's."""

    def emit(context, builder, signature, arguments):
        vector = ir.VectorType(ir.DoubleType(), LANES)
        kind = ir.FunctionType(vector, [vector] * 3)
        fma = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.v{LANES}f64")
        x = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            x = builder.insert_element(x, arguments[1], ir.IntType(32)(lane))
        starts = [vector([float(i * LANES + j) for j in range(LANES)]) for i in range(CHAINS)]
        sums = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, arguments[0]):
            for each in sums:
                builder.store(builder.call(fma, [builder.load(each), x, x]), each)
        total = arguments[1]
        for each in sums:
            for lane in range(LANES):
                part = builder.extract_element(builder.load(each), ir.IntType(32)(lane))
                total = builder.fadd(total, part)
        return total

    return numba.float64(numba.int64, numba.float64), emit


@numba.njit(parallel=True)
def _multiply_adds_on_all_cores(n_steps, factor):
    totals = np.zeros(numba.get_num_threads())
    for t in numba.prange(len(totals)):
        totals[t] = _multiply_adds(n_steps, factor)
    return totals


@cache
def peak_rate():
    """float64 multiply-adds a second, on all cores."""
    n_steps = 5_000_000
    _multiply_adds_on_all_cores(1, 0.5)  # compile it
    seconds = best_time(lambda: _multiply_adds_on_all_cores(n_steps, 0.5))
    return n_steps * CHAINS * LANES * numba.get_num_threads() / seconds


def arithmetic_limit(X, n_classes):
    """Seconds for all cores to do two multiply-adds for each row, feature and class."""
    return 2 * X.size * n_classes / peak_rate()
