# Running numbered tasks on threads that live for one call, which leaves nothing to
# break after a fork. They are plain system threads and never need the GIL.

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
    # In nanoseconds of estimated work.
    WORK_WORTH_THE_GIL = 20_000
    WORK_WORTH_A_THREAD = 60_000
    WORK_PER_TASK = 30_000
    POLL_MICROSECONDS = 50_000

ctypedef bint (*Task)(void* job, Py_ssize_t task, Worker* worker) noexcept nogil

cdef struct Worker:
    Crew* crew
    double* scratch
    Span tasks
    PyThread_type_lock running
    double next_poll  # when to look for signals; 0 on threads that get none
    unsigned int n_checks

cdef struct Crew:
    Task run
    void* job
    Worker* workers
    Py_ssize_t n_workers
    PyThread_type_lock queue
    shared_flag stopped
    bint raised


cdef void poll_signals(Worker* worker) noexcept nogil:
    if worker.next_poll == 0 or worker.crew.raised or monotonic() < worker.next_poll:
        return
    with gil:
        # A handler's exception stays set until `run_tasks` returns.
        if PyErr_CheckSignals() < 0:
            worker.crew.raised = worker.crew.stopped = True
    worker.next_poll = monotonic() + POLL_MICROSECONDS * 1e-6


cdef bint is_stopped(void* context) noexcept nogil:
    cdef Worker* worker = <Worker*>context
    worker.n_checks += 1
    if worker.n_checks % 256 == 0:
        poll_signals(worker)
    return worker.crew.stopped


cdef Py_ssize_t next_task(Worker* worker) noexcept nogil:
    """The worker's own next task, or else the last of whoever has most left, or -1.

    Far-apart ranges keep two threads from faulting in the same page of the output.
    """
    cdef Crew* crew = worker.crew
    cdef Span* longest = &worker.tasks
    cdef Span* tasks
    cdef Py_ssize_t i, task = -1
    if crew.queue != NULL:
        PyThread_acquire_lock(crew.queue, True)
    if worker.tasks.start < worker.tasks.stop:
        task = worker.tasks.start
        worker.tasks.start += 1
    else:
        for i in range(crew.n_workers):
            tasks = &crew.workers[i].tasks
            if tasks.stop - tasks.start > longest.stop - longest.start:
                longest = tasks
        if longest.start < longest.stop:
            longest.stop -= 1
            task = longest.stop
    if crew.queue != NULL:
        PyThread_release_lock(crew.queue)
    return task


cdef void work(void* context) noexcept nogil:
    cdef Worker* worker = <Worker*>context
    cdef Crew* crew = worker.crew
    cdef Py_ssize_t task = next_task(worker)
    while task >= 0 and not crew.stopped:
        if not crew.run(crew.job, task, worker):
            crew.stopped = True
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


cdef void work_and_join(Crew* crew) noexcept nogil:
    cdef PyThread_type_lock running
    cdef Py_ssize_t i
    work(crew.workers)
    for i in range(1, crew.n_workers):
        running = crew.workers[i].running
        if running != NULL:
            while not PyThread_acquire_lock_timed(running, POLL_MICROSECONDS, False):
                poll_signals(crew.workers)
            PyThread_release_lock(running)
            PyThread_free_lock(running)


cdef int run_tasks(
    Task run, void* job, Py_ssize_t n_tasks, double nanoseconds, Py_ssize_t n_scratch
) except -1:
    """Run tasks 0 to n_tasks - 1 in any order, and say whether all succeeded."""
    cdef Py_ssize_t i, n_workers = <Py_ssize_t>min(nanoseconds / WORK_WORTH_A_THREAD, n_tasks)
    n_workers = min(n_workers, <Py_ssize_t>get_num_threads()) if n_workers > 1 else 1
    cdef bint is_long = nanoseconds > WORK_WORTH_THE_GIL
    cdef bint gets_signals = is_long and current_thread() is main_thread()
    n_scratch = padded(n_scratch)
    cdef Py_ssize_t n_header = padded(n_workers * (sizeof(Worker) // sizeof(double) + 1))
    cdef cnp.ndarray memory = new_buffer(n_header + n_workers * n_scratch, False)
    cdef Crew crew = Crew(run, job, <Worker*>start_of(memory), n_workers, NULL, False, False)
    for i in range(n_workers):
        crew.workers[i] = Worker(
            &crew, start_of(memory) + n_header + i * n_scratch,
            Span(n_tasks * i // n_workers, n_tasks * (i + 1) // n_workers), NULL, 0, 0)
    if gets_signals:
        crew.workers[0].next_poll = monotonic() + POLL_MICROSECONDS * 1e-6

    if not is_long:
        work(crew.workers)
        return not crew.stopped
    crew.queue = PyThread_allocate_lock()
    if crew.queue == NULL:
        raise MemoryError()
    for i in range(1, n_workers):
        start(&crew.workers[i])
    with nogil:
        work_and_join(&crew)
    PyThread_free_lock(crew.queue)
    return -1 if crew.raised else not crew.stopped


cdef inline Span nth_span(Py_ssize_t n, Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return Span(min(n * size, total), min((n + 1) * size, total))


cdef inline Py_ssize_t n_spans(Py_ssize_t size, Py_ssize_t total) noexcept nogil:
    return (total + size - 1) // size
