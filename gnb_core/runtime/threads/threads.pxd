from interface.tables cimport Span

cdef enum:
    # In nanoseconds of estimated work.
    WORK_WORTH_THE_GIL = 20_000
    WORK_WORTH_A_THREAD = 12_000  # that is awake
    WORK_WORTH_WAKING_A_THREAD = 60_000
    LEAST_WORK_PER_TASK = 3_000
    WORK_PER_TASK = 30_000
    # A thread that ends early waits for up to one task, so a short call gets short ones.
    TASKS_PER_SHORT_CALL = 32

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
    """How many of the allowed threads so much work can repay."""
    return max(1, <Py_ssize_t>min(nanoseconds / WORK_WORTH_A_THREAD, n_threads))


cdef inline double task_nanoseconds(double nanoseconds) noexcept nogil:
    """How long the tasks of so much work should be, if they cost little to begin."""
    return min(max(nanoseconds / TASKS_PER_SHORT_CALL, LEAST_WORK_PER_TASK), WORK_PER_TASK)


cdef inline Span nth_span(Py_ssize_t n, Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return Span(min(n * size, total), min((n + 1) * size, total))


cdef inline Py_ssize_t n_spans(Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return (total + size - 1) // size
