"""Running a call's numbered tasks on the calling thread and its helpers."""

cimport numpy as cnp
from cpython.time cimport perf_counter
from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport getenv

from fastgnb._core.memory cimport STACK_SCRATCH, aligned, heap_for, start_of
from interface.tables cimport PAD, padded

from threading import current_thread, main_thread

cnp.import_array()

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)

cdef extern from *:
    ctypedef int shared_flag "volatile int"
    int PyErr_CheckSignals()

cdef enum:
    # How long Ctrl-C may have to wait. Looking for it takes the GIL.
    POLL_MICROSECONDS = 50_000
    # `is_stopped` is asked every few microseconds, and the clock takes 20 ns to read.
    CHECKS_PER_POLL = 256

# One thread's part in a call. Worker 0 is the caller.
cdef struct Worker:
    Call* call
    double* scratch
    int64_t tasks  # those left, as start << 32 | stop, so that one atomic step takes one
    double next_poll  # when to look for signals; 0 on threads that get none
    unsigned int n_checks
    char[64] gap  # keeps the next worker off this one's cache line

cdef struct Call:
    Task run
    void* job
    Worker* workers
    Helper* helpers
    Py_ssize_t n_workers
    fenv_t float_mode  # the caller's, as flushing subnormal numbers to zero changes results
    shared_flag stopped
    bint raised

include "crews.pxi"


def openmp_setting():
    """OMP_NUM_THREADS, as bytes. `os.environ` takes microseconds to say that it is not set."""
    cdef const char* setting = getenv("OMP_NUM_THREADS")
    return b"" if setting == NULL else <bytes>setting


cdef void poll_signals(Worker* worker) noexcept nogil:
    if worker.next_poll == 0 or worker.call.raised or perf_counter() < worker.next_poll:
        return
    with gil:
        # A handler's exception stays set until `run_tasks` returns.
        if PyErr_CheckSignals() < 0:
            worker.call.raised = worker.call.stopped = True
    worker.next_poll = perf_counter() + POLL_MICROSECONDS * 1e-6


cdef bint is_stopped(void* context) noexcept nogil:
    cdef Worker* worker = <Worker*>context
    worker.n_checks += 1
    if worker.n_checks % CHECKS_PER_POLL == 0:
        poll_signals(worker)
    return worker.call.stopped


cdef inline int64_t packed(int64_t start, int64_t stop) noexcept nogil:
    return start << 32 | stop


cdef Py_ssize_t take_task(Worker* owner, bint is_own) noexcept nogil:
    """The owner takes its first task, and others its last. -1 if none is left.

    Working far apart keeps two threads from faulting in the same page of the output.
    """
    cdef int64_t tasks, start, stop, left
    while True:
        tasks = atomic_read(&owner.tasks)
        start, stop = tasks >> 32, <unsigned int>tasks
        if start == stop:
            return -1
        left = packed(start + 1, stop) if is_own else packed(start, stop - 1)
        if atomic_replace(&owner.tasks, tasks, left):
            return start if is_own else stop - 1


cdef void work(Call* call, Py_ssize_t place) noexcept nogil:
    """Run this worker's own tasks, and then what the others have left."""
    cdef Worker* worker = call.workers + place
    cdef Py_ssize_t i, task
    for i in range(call.n_workers):
        while not call.stopped:
            task = take_task(call.workers + (place + i) % call.n_workers, i == 0)
            if task < 0:
                break
            if not call.run(call.job, task, worker.scratch, worker):
                call.stopped = True
            poll_signals(worker)


cdef void join_call(Call* call, Py_ssize_t place) noexcept nogil:
    fesetenv(&call.float_mode)
    work(call, place)


cdef int lead_call(Call* call, Crew crew) except -1:
    cdef Py_ssize_t place
    if current_thread() is main_thread():
        call.workers.next_poll = perf_counter() + POLL_MICROSECONDS * 1e-6
    if call.n_workers > 1:
        fegetenv(&call.float_mode)
    call.helpers = crew.helpers
    with nogil:
        invite_next(call, 0)
        work(call, 0)
        for place in range(1, call.n_workers):
            see_off(call.helpers + place, call)
    crew.last_used = perf_counter()
    return -1 if call.raised else 0


cdef cnp.ndarray share_out(Call* call, Py_ssize_t n_tasks, Py_ssize_t n_scratch, double* stack):
    """Give each worker its scratch and an equal range of tasks. Returns any memory on the heap."""
    cdef Py_ssize_t i, n = call.n_workers
    cdef Py_ssize_t n_header = padded(n * sizeof(Worker) // sizeof(double))
    cdef cnp.ndarray memory = heap_for(n_header + n * padded(n_scratch))
    cdef double* start = aligned(stack) if memory is None else start_of(memory)
    cdef Worker* worker
    call.workers = <Worker*>start
    for i in range(n):
        worker = call.workers + i
        worker.call, worker.next_poll, worker.n_checks = call, 0, 0
        worker.scratch = start + n_header + i * padded(n_scratch)
        worker.tasks = packed(n_tasks * i // n, n_tasks * (i + 1) // n)
    return memory


cdef int run_tasks(
    Task run, void* job, Py_ssize_t n_tasks, double nanoseconds, Py_ssize_t n_scratch,
    Py_ssize_t n_threads,
) except -1:
    """Run tasks 0 to n_tasks - 1 in any order, and say whether all succeeded."""
    cdef Call call
    cdef double[STACK_SCRATCH + PAD] stack
    call.run, call.job, call.n_workers, call.stopped, call.raised = run, job, 1, False, False
    if n_tasks > INT32_MAX:  # see `Worker.tasks`
        raise ValueError("This is too much work for one call. Pass the rows in batches.")
    if nanoseconds <= WORK_WORTH_THE_GIL:
        _memory = share_out(&call, n_tasks, n_scratch, stack)
        work(&call, 0)
        return not call.stopped

    cdef Crew crew = borrow_crew()
    try:
        call.n_workers = crew.plan(nanoseconds, min(n_threads, n_tasks))
        _memory = share_out(&call, n_tasks, n_scratch, stack)
        lead_call(&call, crew)
    finally:
        idle_crews.append(crew)
    return not call.stopped
