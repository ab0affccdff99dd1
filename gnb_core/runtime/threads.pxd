from interface.tables cimport Span

cdef enum:
    # In nanoseconds of estimated work.
    WORK_WORTH_THE_GIL = 20_000
    WORK_WORTH_A_THREAD = 60_000
    WORK_PER_TASK = 30_000

# Returns whether all was well. A long task asks `is_stopped(worker)` now and then.
ctypedef bint (*Task)(void* job, Py_ssize_t task, double* scratch, void* worker) noexcept nogil

# How many forks lie behind this process. Locks note it, to tell when their holder was left behind.
cdef long n_forks

cdef bint is_stopped(void* worker) noexcept nogil

cdef int run_tasks(
    Task run, void* job, Py_ssize_t n_tasks, double nanoseconds, Py_ssize_t n_scratch,
    Py_ssize_t n_threads,
) except -1


cdef inline Py_ssize_t useful_threads(double nanoseconds, Py_ssize_t n_threads) noexcept nogil:
    """How many of the allowed threads so much work would repay."""
    return max(1, <Py_ssize_t>min(nanoseconds / WORK_WORTH_A_THREAD, n_threads))


cdef inline Span nth_span(Py_ssize_t n, Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return Span(min(n * size, total), min((n + 1) * size, total))


cdef inline Py_ssize_t n_spans(Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return (total + size - 1) // size
