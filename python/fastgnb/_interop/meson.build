extensions += {'fastgnb._interop.numba_calls': files('numba_calls.pyx')}
