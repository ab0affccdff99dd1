# Scratch memory, made in advance, for calls that may not allocate and outgrow the stack.

from fastgnb._core.memory cimport new_buffer
from fastgnb._core.threads cimport n_forks

cdef extern from "atomics.h" nogil:
    long atomic_swap(long* target, long value)
    void yield_cpu()

cdef struct Pool:
    double* buffers  # (n_buffers, stride); each starts with a cache line for its lock
    Py_ssize_t n_buffers
    Py_ssize_t stride


@cython.final
cdef class ScratchPool:
    """Buffers of `size` doubles. The system backs only those that come into use."""

    cdef Pool pool
    cdef cnp.ndarray memory

    def __init__(self, Py_ssize_t size, Py_ssize_t n_buffers):
        cdef Py_ssize_t i, stride = PAD + padded(size)
        self.memory = new_buffer(n_buffers * stride, False)
        self.pool = Pool(start_of(self.memory), n_buffers, stride)
        for i in range(n_buffers):
            (<long*>(self.pool.buffers + i * stride))[0] = 0


cdef double* borrow(const Pool* pool) noexcept nogil:
    """A buffer that no other thread has. Waits if all are in use."""
    cdef Py_ssize_t i
    cdef double* buffer
    # A buffer in use holds this mark. A fork changes it, which frees those of the parent's threads.
    cdef long held = n_forks + 1
    while True:
        for i in range(pool.n_buffers):
            buffer = pool.buffers + i * pool.stride
            if atomic_swap(<long*>buffer, held) != held:
                return buffer + PAD
        yield_cpu()


cdef void give_back(double* scratch) noexcept nogil:
    atomic_swap(<long*>(scratch - PAD), 0)
