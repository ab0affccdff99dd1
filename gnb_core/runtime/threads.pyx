"""Running numbered tasks on threads that live for one call.

That leaves nothing to break after a fork. They are plain system threads and never need the GIL.
"""

cimport numpy as cnp
from cpython.time cimport monotonic

from fastgnb._core.memory cimport new_buffer, start_of
from interface.tables cimport padded

import os
from threading import current_thread, main_thread

cnp.import_array()

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int)
    void PyThread_release_lock(PyThread_type_lock)

cdef extern from *:
    ctypedef int shared_flag "volatile int"
    int PyErr_CheckSignals()

cdef enum:
    # How long Ctrl-C may have to wait. Looking for it takes the GIL.
    POLL_MICROSECONDS = 50_000
    # `is_stopped` is asked every microsecond or so, and the clock takes 20 ns to read.
    CHECKS_PER_POLL = 256

cdef struct Worker:
    Team* team
    double* scratch
    Span tasks
    PyThread_type_lock running
    double next_poll  # when to look for signals; 0 on threads that get none
    unsigned int n_checks

cdef struct Team:
    Task run
    void* job
    Worker* workers
    Py_ssize_t n_workers
    PyThread_type_lock queue
    shared_flag stopped
    bint raised


def count_fork():
    global n_forks
    n_forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=count_fork)


cdef void poll_signals(Worker* worker) noexcept nogil:
    if worker.next_poll == 0 or worker.team.raised or monotonic() < worker.next_poll:
        return
    with gil:
        # A handler's exception stays set until `run_tasks` returns.
        if PyErr_CheckSignals() < 0:
            worker.team.raised = worker.team.stopped = True
    worker.next_poll = monotonic() + POLL_MICROSECONDS * 1e-6


cdef bint is_stopped(void* context) noexcept nogil:
    cdef Worker* worker = <Worker*>context
    worker.n_checks += 1
    if worker.n_checks % CHECKS_PER_POLL == 0:
        poll_signals(worker)
    return worker.team.stopped


cdef Py_ssize_t next_task(Worker* worker) noexcept nogil:
    """The worker's own next task, or else the last of whoever has most left, or -1.

    Far-apart ranges keep two threads from faulting in the same page of the output.
    """
    cdef Team* team = worker.team
    cdef Span* longest = &worker.tasks
    cdef Span* tasks
    cdef Py_ssize_t i, task = -1
    if team.queue != NULL:
        PyThread_acquire_lock(team.queue, True)
    if worker.tasks.start < worker.tasks.stop:
        task = worker.tasks.start
        worker.tasks.start += 1
    else:
        for i in range(team.n_workers):
            tasks = &team.workers[i].tasks
            if tasks.stop - tasks.start > longest.stop - longest.start:
                longest = tasks
        if longest.start < longest.stop:
            longest.stop -= 1
            task = longest.stop
    if team.queue != NULL:
        PyThread_release_lock(team.queue)
    return task


cdef void work(void* context) noexcept nogil:
    cdef Worker* worker = <Worker*>context
    cdef Team* team = worker.team
    cdef Py_ssize_t task = next_task(worker)
    while task >= 0 and not team.stopped:
        if not team.run(team.job, task, worker.scratch, worker):
            team.stopped = True
        poll_signals(worker)
        task = next_task(worker)
    if worker.running != NULL:
        PyThread_release_lock(worker.running)


cdef void start(Worker* worker) noexcept:
    """Start a thread. If the system has none to give, the others take its tasks."""
    worker.running = PyThread_allocate_lock()
    if worker.running != NULL:
        PyThread_acquire_lock(worker.running, True)
        if PyThread_start_new_thread(work, worker) == PYTHREAD_INVALID_THREAD_ID:
            PyThread_release_lock(worker.running)


cdef void work_and_join(Team* team) noexcept nogil:
    cdef PyThread_type_lock running
    cdef Py_ssize_t i
    work(team.workers)
    for i in range(1, team.n_workers):
        running = team.workers[i].running
        if running != NULL:
            while not PyThread_acquire_lock_timed(running, POLL_MICROSECONDS, False):
                poll_signals(team.workers)
            PyThread_release_lock(running)
            PyThread_free_lock(running)


cdef int run_tasks(
    Task run, void* job, Py_ssize_t n_tasks, double nanoseconds, Py_ssize_t n_scratch,
    Py_ssize_t n_threads,
) except -1:
    """Run tasks 0 to n_tasks - 1 in any order, and say whether all succeeded."""
    cdef Py_ssize_t i, n_workers = useful_threads(nanoseconds, min(n_threads, n_tasks))
    cdef bint is_long = nanoseconds > WORK_WORTH_THE_GIL
    cdef bint gets_signals = is_long and current_thread() is main_thread()
    n_scratch = padded(n_scratch)
    cdef Py_ssize_t n_header = padded(n_workers * (sizeof(Worker) // sizeof(double) + 1))
    cdef cnp.ndarray memory = new_buffer(n_header + n_workers * n_scratch, False)
    cdef Team team = Team(run, job, <Worker*>start_of(memory), n_workers, NULL, False, False)
    for i in range(n_workers):
        team.workers[i] = Worker(
            &team, start_of(memory) + n_header + i * n_scratch,
            Span(n_tasks * i // n_workers, n_tasks * (i + 1) // n_workers), NULL, 0, 0)
    if gets_signals:
        team.workers[0].next_poll = monotonic() + POLL_MICROSECONDS * 1e-6

    if not is_long:
        work(team.workers)
        return not team.stopped
    team.queue = PyThread_allocate_lock()
    if team.queue == NULL:
        raise MemoryError()
    for i in range(1, n_workers):
        start(&team.workers[i])
    with nogil:
        work_and_join(&team)
    PyThread_free_lock(team.queue)
    if team.raised:
        return -1
    return not team.stopped
