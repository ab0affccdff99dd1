# Predicting many rows: choosing the kernels' route, and sharing the work among threads.
#
# Whatever could change a result's bits follows from the model and the input alone.

cimport numpy as cnp

from fastgnb._core.dispatch cimport scoring
from fastgnb._core.memory cimport new_buffer, start_of
from fastgnb._core.threads cimport n_spans, nth_span, run_tasks, task_nanoseconds
from interface.scoring cimport BY_ENTRY, BY_SCREEN, BY_TILE, LABEL, PROBA, Gaussians, Screen
from interface.tables cimport PAD, ROW_BLOCK, Span, padded

cdef enum:
    # From so many rows on, a call repays the screen's and the sparse coefficients.
    LEAST_ROWS_FOR_SCREEN = 128
    # From so many rows on, a trial of the int16 screen that fails adds about 2% to the time.
    LEAST_ROWS_FOR_INT16 = 4096
    # Each task tries the screen anew, so it gets up to so many tiles, which makes a failure cheap;
    MOST_SCREEN_TILES = 32
    # but only while that leaves so many tasks, to keep many threads equally busy.
    ENOUGH_TASKS = 20
    # A sparse row's own work takes about as long as so many entries.
    SPARSE_ROW_OVERHEAD = 10
    # Reading the model takes as long as the sums of so many rows.
    MODEL_READING_IN_ROWS = 4
    # A call of so many nanoseconds shares out its classes, if it has fewer tasks than threads,
    WORK_WORTH_SHARING = 1_000_000
    # and if their costs fit in so many doubles.
    MOST_SHARED_COSTS = 1 << 24

cdef struct Job:
    const Coefficients* model
    const Table* table
    const SparseTable* sparse_table  # NULL, or else the numbers in place of the table's
    const Output* out
    Py_ssize_t task_rows
    Py_ssize_t task_classes  # only for `share_task`


cdef bint predict_task(
    void* context, Py_ssize_t task, double* scratch, void* _worker
) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Span rows = nth_span(task, job.task_rows, job.table.n_rows)
    if job.sparse_table == NULL:
        return scoring.predict(job.table, rows, job.model, job.out, scratch)
    return scoring.predict_sparse(job.sparse_table, job.table, rows, job.model, job.out, scratch)


cdef bint share_task(void* context, Py_ssize_t task, double* scratch, void* _worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t n_classes = job.model.gaussians.n_classes
    cdef Py_ssize_t n_parts = n_spans(job.task_classes, n_classes)
    scoring.share_costs(job.table, nth_span(task // n_parts, job.task_rows, job.table.n_rows),
                        nth_span(task % n_parts, job.task_classes, n_classes), job.model,
                        <double*>job.model.shared_costs, scratch)
    return True


cdef object share_classes(Job* job, Coefficients* model, double nanoseconds, Py_ssize_t n_threads):
    """Fill in `model.shared_costs` if that gives more threads work. Returns their memory."""
    cdef Py_ssize_t n_rows = job.table.n_rows, n_classes = model.gaussians.n_classes
    cdef Py_ssize_t n_tasks = n_spans(job.task_rows, n_rows)
    cdef Py_ssize_t size = padded(n_classes) * (n_rows if n_rows == 1 else n_rows + ROW_BLOCK)
    cdef Gaussians part = model.gaussians
    if (n_tasks >= n_threads or nanoseconds < WORK_WORTH_SHARING or n_classes <= PAD
            or size > MOST_SHARED_COSTS
            or (model.screen != NULL and job.task_rows != scoring.screen_rows)):
        return None
    part.n_classes = PAD * max(1, n_classes // n_spans(n_tasks, n_threads) // PAD)
    job.task_classes = part.n_classes
    memory = new_buffer(size, False)
    model.shared_costs = start_of(memory)
    run_tasks(share_task, job, n_tasks * n_spans(job.task_classes, n_classes), nanoseconds,
              scoring.predict_scratch(&part, BY_SCREEN, n_rows), n_threads)
    return memory


cdef int add_dense_coefficients(
    Coefficients* model, dict cache, Py_ssize_t n_rows, const Output* out
) except -1:
    if model.skip_gaps and n_rows >= LEAST_ROWS_FOR_GAPS:
        model.gaps = gaps_for(model, cache)
    if n_rows >= LEAST_ROWS_FOR_SCREEN and not model.joint:
        if expects_zeros(model, cache):
            model.sparse = sparse_for(model, cache)
        if out.mode == LABEL or (out.mode == PROBA and out.item_size == sizeof(float)):
            model.screen = screen_for(model, cache, out.mode, False)
    return 0


cdef int try_int16_screen(
    Coefficients* model, dict cache, const Table* table, const Output* out, Screen* room
) except -1:
    """Put the int16 screen, kept in `room`, ahead of the model's, if it pays on the middle rows."""
    cdef const Screen* screen = screen_for(model, cache, out.mode, True)
    cdef Coefficients trial = model[0]
    cdef bint pays
    if screen == NULL:
        return 0
    room[0] = screen[0]
    room.finer, trial.screen = model.screen, room
    memory = new_buffer(scoring.predict_scratch(&model.gaussians, BY_SCREEN, table.n_rows), False)
    cdef double* scratch = start_of(memory)
    cdef Py_ssize_t middle = table.n_rows // (2 * scoring.screen_rows) * scoring.screen_rows
    with nogil:
        pays = scoring.screen_pays(table, middle, &trial, out, scratch)
    if pays:
        model.screen = room
    return 0


cdef inline Py_ssize_t rows_per_task(
    Py_ssize_t n_rows, double row_nanoseconds, Py_ssize_t block
) noexcept:
    cdef double wanted = task_nanoseconds(n_rows * row_nanoseconds)
    return block * (1 + <Py_ssize_t>(wanted / (block * row_nanoseconds)))


cdef bint run_batch(
    Coefficients model, dict cache, const Table* table, const SparseTable* sparse_table,
    const Output* out, Py_ssize_t n_threads,
) except -1:
    """Fill `out`, and say whether all values were allowed."""
    cdef Job job = Job(&model, table, sparse_table, out, 0, 0)
    cdef Py_ssize_t n_scratch, n_entries, n_tiles, n_rows = table.n_rows
    cdef double row_nanoseconds = dense_nanoseconds(&model)
    cdef Screen int16_screen
    if n_rows == 0:
        return True
    if sparse_table != NULL:
        model.sparse = sparse_for(&model, cache)
        n_entries = sparse_table.starts[n_rows] // n_rows + model.sparse.n_distant
        row_nanoseconds = 2.0 * (n_entries + SPARSE_ROW_OVERHEAD + model.levels.n_features) * (
            padded(model.gaussians.n_classes) / n_lanes)
        job.task_rows = rows_per_task(n_rows, row_nanoseconds, 1)
        n_scratch = scoring.predict_scratch(&model.gaussians, BY_ENTRY, n_rows)
    else:
        add_dense_coefficients(&model, cache, n_rows, out)
        row_nanoseconds *= max(1.0, <double>MODEL_READING_IN_ROWS / n_rows)
        job.task_rows = rows_per_task(n_rows, row_nanoseconds, ROW_BLOCK)
        n_scratch = scoring.predict_scratch(&model.gaussians, BY_TILE, n_rows)
    if model.screen != NULL:
        if n_rows >= LEAST_ROWS_FOR_INT16:
            try_int16_screen(&model, cache, table, out, &int16_screen)
        row_nanoseconds /= 2
        n_tiles = min(n_rows // (ENOUGH_TASKS * scoring.screen_rows), <Py_ssize_t>MOST_SCREEN_TILES)
        job.task_rows = max(rows_per_task(n_rows, row_nanoseconds, scoring.screen_rows),
                            n_tiles * scoring.screen_rows)
        n_scratch = scoring.predict_scratch(&model.gaussians, BY_SCREEN, n_rows)
    if sparse_table == NULL:
        _shared = share_classes(&job, &model, n_rows * row_nanoseconds, n_threads)
    return run_tasks(predict_task, &job, n_spans(job.task_rows, n_rows), n_rows * row_nanoseconds,
                     n_scratch, n_threads)
