/* Atomic operations. MSVC has no <stdatomic.h> by default. */
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#define yield_cpu() SwitchToThread()
#else
#include <sched.h>
#define yield_cpu() sched_yield()
#endif

/* `atomic_replace` stores its value only in place of `old`, and says whether it did. */
#if defined(__GNUC__) || defined(__clang__)
#define atomic_swap(target, value) __atomic_exchange_n(target, value, __ATOMIC_ACQ_REL)
#define atomic_read(target) __atomic_load_n(target, __ATOMIC_ACQUIRE)
#define atomic_replace(target, old, value) __sync_bool_compare_and_swap(target, old, value)
#else
#define atomic_swap(target, value) InterlockedExchange(target, value)
#define atomic_read(target) ReadAcquire64(target)
#define atomic_replace(target, old, value) (InterlockedCompareExchange64(target, value, old) == (old))
#endif
