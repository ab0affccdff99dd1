# Comparing two classes in each row, feature by feature and on threads: for `Scorer.excesses`.

cdef enum:
    NANOSECONDS_PER_EXCESS = 7

cdef struct Comparison:
    const Coefficients* model
    const Table* table
    const Py_ssize_t* a  # (n_rows,): the classes
    const Py_ssize_t* b
    double* parts  # (n_rows, width)
    double* totals  # (n_rows,)
    Py_ssize_t task_rows


cdef bint compare_task(void* context, Py_ssize_t task, double* row, void* _worker) noexcept nogil:
    cdef Comparison* job = <Comparison*>context
    cdef Span rows = nth_span(task, job.task_rows, job.table.n_rows)
    cdef Py_ssize_t i, width = job.model.gaussians.width
    for i in range(rows.start, rows.stop):
        job.totals[i] = scoring.feature_excesses(
            job.table, i, job.model, job.a[i], job.b[i], job.parts + i * width, row)
    return True


cdef int compare(Comparison job, Py_ssize_t n_threads) except -1:
    cdef Py_ssize_t n_rows = job.table.n_rows, width = job.model.gaussians.width
    cdef double row_nanoseconds = NANOSECONDS_PER_EXCESS * (width + 1)
    job.task_rows = rows_per_task(n_rows, row_nanoseconds, 1)
    return run_tasks(compare_task, &job, n_spans(job.task_rows, n_rows), n_rows * row_nanoseconds,
                     width, n_threads)
