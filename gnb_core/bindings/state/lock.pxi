# A reentrant lock that costs a few nanoseconds when it is free, and that survives a fork.

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

from fastgnb._core.threads cimport n_forks

import threading


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef Py_ssize_t depth  # how many times the owner holds it
    cdef Py_ssize_t n_forks  # as counted when it was last taken
    cdef list gates  # a closed `threading.Lock` for each waiting thread, or None

    def __enter__(self):
        self.acquire()

    def __exit__(self, *_exception):
        self.release()

    cdef int acquire(self) except -1:
        if self.take(None):
            return 0
        gate = threading.Lock()
        gate.acquire()
        while not self.take(gate):
            gate.acquire()
        return 0

    cdef bint take(self, gate) except -1:
        """Take the lock if it is free. Otherwise have any gate opened at the next release."""
        cdef unsigned long thread = PyThread_get_thread_ident()
        cdef list no_gates = None if gate is None else []
        with cython.critical_section(self):
            # An owner that was left behind in the parent process would never let go.
            if self.n_forks != n_forks and self.owner != thread:
                self.depth = 0
            if self.depth == 0 or self.owner == thread:
                self.owner, self.depth, self.n_forks = thread, self.depth + 1, n_forks
                return True
            if gate is not None:
                self.gates = self.gates or no_gates
                self.gates.append(gate)
        return False

    cdef int release(self) except -1:
        cdef list gates = None
        with cython.critical_section(self):
            self.depth -= 1
            if self.depth == 0 and self.gates is not None:
                gates, self.gates = self.gates, None
        if gates is not None:
            for gate in gates:
                gate.release()
        return 0
