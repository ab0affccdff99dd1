# The threads that help a caller, from their start to their end.
#
# A caller borrows a whole crew, so callers share nothing and never wait for each other. Place 0 of
# a crew is the caller's. Whoever joins a call invites two more, so all are reached in a few steps.
# Helpers are plain system threads, and never need the GIL.

cimport cython
from cpython.time cimport perf_counter
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc

import atexit
import os
from collections import deque

cdef extern from "atomics.h" nogil:
    int64_t atomic_read(int64_t* target)
    bint atomic_replace(int64_t* target, int64_t old, int64_t value)
    void yield_cpu()

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    unsigned long PYTHREAD_INVALID_THREAD_ID
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)
    unsigned long PyThread_get_thread_native_id()
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int)
    void PyThread_release_lock(PyThread_type_lock)

cdef enum:
    MOST_THREADS = 1024
    # After a call, a helper watches for the next one, then sleeps, and at last ends.
    WATCH_MICROSECONDS = 200
    SLEEP_MICROSECONDS = 1_000_000
    # A caller watches a helper's last task for so long, and then sleeps.
    FINISH_MICROSECONDS = 50

cdef enum HelperState:
    ABSENT  # it has no thread
    DISMISSED  # woken only to end
    ASLEEP
    WATCHING
    INVITED  # until it accepts, the caller can take that back
    WORKING
    AWAITED  # working, while the caller sleeps

cdef struct Helper:
    int64_t state
    Call* call
    Py_ssize_t place
    unsigned long thread_id
    # Locks that are kept locked. One thread sleeps on each, until another releases it.
    PyThread_type_lock woken
    PyThread_type_lock finished
    char[64] gap  # keeps the next helper off this one's cache line


cdef inline bint switch_state(Helper* helper, HelperState old, HelperState new) noexcept nogil:
    """Change the helper's state if it is `old`, and say whether it was."""
    return atomic_read(&helper.state) == old and atomic_replace(&helper.state, old, new)


cdef void invite(Helper* helper, Call* call) noexcept nogil:
    helper.call = call
    # An idle helper goes from WATCHING to ASLEEP to ABSENT, so tries in that order cannot miss it.
    if switch_state(helper, WATCHING, INVITED):
        return
    if switch_state(helper, ASLEEP, INVITED):
        PyThread_release_lock(helper.woken)
        return
    switch_state(helper, ABSENT, INVITED)
    # If the system has no thread to give, the others take its tasks.
    if PyThread_start_new_thread(serve, helper) == PYTHREAD_INVALID_THREAD_ID:
        switch_state(helper, INVITED, ABSENT)


cdef void invite_next(Call* call, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t invited
    for invited in range(2 * place + 1, min(2 * place + 3, call.n_workers)):
        invite(call.helpers + invited, call)


cdef bint sleep_until_woken(Helper* helper) noexcept nogil:
    """False if the thread is to end."""
    if not PyThread_acquire_lock_timed(helper.woken, SLEEP_MICROSECONDS, False):
        if switch_state(helper, ASLEEP, ABSENT):
            return False
        PyThread_acquire_lock(helper.woken, True)  # a caller is about to release it
    return not switch_state(helper, DISMISSED, ABSENT)


cdef bint accept_invitation(Helper* helper) noexcept nogil:
    """Wait for the next call. False if the thread is to end."""
    cdef double bedtime = perf_counter() + WATCH_MICROSECONDS * 1e-6
    while not switch_state(helper, INVITED, WORKING):
        if perf_counter() < bedtime:
            yield_cpu()
        elif switch_state(helper, WATCHING, ASLEEP):
            if not sleep_until_woken(helper):
                return False
            bedtime = perf_counter() + WATCH_MICROSECONDS * 1e-6
    return True


cdef void serve(void* context) noexcept nogil:
    cdef Helper* helper = <Helper*>context
    helper.thread_id = PyThread_get_thread_native_id()
    while accept_invitation(helper):
        invite_next(helper.call, helper.place)
        join_call(helper.call, helper.place)
        if not switch_state(helper, WORKING, WATCHING):
            switch_state(helper, AWAITED, WATCHING)
            PyThread_release_lock(helper.finished)


cdef void see_off(Helper* helper, Call* call) noexcept nogil:
    """Wait until the helper has left the call. Its inviter, at a lower place, must have left."""
    if switch_state(helper, INVITED, WATCHING):
        return
    cdef double bedtime = perf_counter() + FINISH_MICROSECONDS * 1e-6
    while atomic_read(&helper.state) == WORKING and perf_counter() < bedtime:
        pass
    if switch_state(helper, WORKING, AWAITED):
        while not PyThread_acquire_lock_timed(helper.finished, POLL_MICROSECONDS, False):
            poll_signals(call.workers)


cdef PyThread_type_lock new_held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError()
    PyThread_acquire_lock(lock, True)
    return lock


@cython.final
cdef class Crew:
    cdef Helper* helpers  # never freed, as their threads may outlast the interpreter
    cdef Py_ssize_t n_places
    cdef double last_used
    cdef double unbroken_work  # nanoseconds, since the last pause

    def __cinit__(self):
        self.helpers = <Helper*>calloc(MOST_THREADS, sizeof(Helper))
        if self.helpers == NULL:
            raise MemoryError()

    cdef Py_ssize_t plan(self, double nanoseconds, Py_ssize_t n_threads) except -1:
        """How many threads to give so much work. Each gets a `Helper`, if it has none yet."""
        cdef Helper* helper
        # Helpers stay awake between calls that follow closely, so those share the cost of waking.
        if perf_counter() > self.last_used + WATCH_MICROSECONDS * 1e-6:
            self.unbroken_work = 0
        self.unbroken_work += nanoseconds
        n_threads = useful_threads(nanoseconds, <Py_ssize_t>min(
            self.unbroken_work / WORK_WORTH_WAKING_A_THREAD, n_threads, MOST_THREADS))
        while self.n_places < n_threads:
            helper = self.helpers + self.n_places
            helper.place = self.n_places
            helper.woken, helper.finished = new_held_lock(), new_held_lock()
            self.n_places += 1
        return n_threads

    cdef int dismiss(self) except -1:
        """End the threads, and wait until they are gone."""
        cdef Helper* helper
        cdef Py_ssize_t place
        for place in range(1, self.n_places):
            helper = self.helpers + place
            if atomic_read(&helper.state) == ABSENT:
                continue
            while atomic_read(&helper.state) != ABSENT:
                if switch_state(helper, ASLEEP, DISMISSED):
                    PyThread_release_lock(helper.woken)
                yield_cpu()
            # Linux lists a thread for a moment longer, and Python would warn of it at a fork.
            while os.path.exists(f"/proc/self/task/{helper.thread_id}"):
                yield_cpu()
        return 0


# The last one to come back is the first to go out, as its helpers may still be awake.
cdef object idle_crews = deque()


cdef Crew borrow_crew():
    try:
        return idle_crews.pop()
    except IndexError:
        return Crew()


def dismiss_idle_crews():
    cdef list crews = [borrow_crew() for _ in range(len(idle_crews))]
    for crew in crews:
        (<Crew>crew).dismiss()
    idle_crews.extend(crews)


def start_afresh():
    """A child has none of its parent's threads."""
    global n_forks
    n_forks += 1
    idle_crews.clear()


atexit.register(dismiss_idle_crews)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=dismiss_idle_crews, after_in_child=start_afresh)
