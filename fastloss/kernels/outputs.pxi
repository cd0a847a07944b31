# The sink for results with one value for each element.

cdef struct Outputs:
    Stream streams[2]
    int count
    Py_ssize_t stripes
    bint in_place  # Neither these nor the inputs need a buffer.


cdef inline Py_ssize_t count_missing(const real* terms, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef int missing = 0
    for i in range(count):
        missing += terms[i] != terms[i]
    return missing


cdef inline Outcome write_elements(Worker* worker, const Outputs* outputs, real precision) noexcept nogil:
    """Straight into the arrays where their layout allows."""
    cdef real* targets[2]
    cdef Outcome outcome
    cdef int k
    targets[1] = NULL
    for k in range(outputs.count):
        targets[k] = plane(worker, k, precision)
        if worker.count == worker.padded:
            targets[k] = writable(outputs.streams + k, worker.start, worker.count, targets[k])
    outcome = element_terms(worker, 0, True, targets[0], targets[1])
    if outcome == SOME_MISSING:
        worker.omitted += worker.missing
    for k in range(outputs.count if is_settled(outcome) else 0):
        if targets[k] == plane(worker, k, precision):
            store(outputs.streams + k, worker.start, worker.count, targets[k], worker.spare)
    return outcome


cdef inline Outcome write_rows(Worker* worker, const Outputs* outputs) noexcept nogil:
    cdef bint spread = worker.task.features.recipe.outputs == 2
    cdef double* terms = plane(worker, 0, <double>0)
    cdef Outcome outcome = row_terms(worker, 0, True, terms, outputs.streams, outputs.count if spread else 0)
    if outcome == SOME_MISSING:
        worker.omitted += count_missing(terms, worker.count)
    if outcome != BAD and not spread:
        store(outputs.streams, worker.start, worker.count, terms, worker.spare)
    return outcome


cdef void write_unit(Worker* worker, const void* sink, Py_ssize_t unit) noexcept nogil:
    cdef const Outputs* outputs = <const Outputs*>sink
    cdef Py_ssize_t start = stripe_start(worker.task.size, outputs.stripes, unit), count
    cdef Py_ssize_t stop = stripe_start(worker.task.size, outputs.stripes, unit + 1)
    cdef Outcome outcome
    worker.smooth = not has_shortcut(&worker.task.features.recipe)  # A shortcut is first tried on a short tile.
    while start < stop and not worker.declined:
        count = next_tile(stop - start, worth_risking(worker, SPAN if outputs.in_place else TILE))
        open_tile(worker, start, count)
        if worker.task.width:
            outcome = write_rows(worker, outputs)
        elif worker.narrow:
            outcome = write_elements(worker, outputs, <float>0)
        else:
            outcome = write_elements(worker, outputs, <double>0)
        worker.smooth = is_settled(outcome)
        if outcome == UNSETTLED:
            if is_retried_in_parts(worker):
                continue
            set_precision(worker, False)
            outcome = write_elements(worker, outputs, <double>0)
        worker.declined |= outcome == BAD
        start += count


cdef Py_ssize_t write_task(const Task* task, Outputs* outputs) except -1:
    """Return the count missing."""
    cdef int k
    outputs.stripes, outputs.in_place = stripes_for(task), task.in_place and not task.width
    for k in range(outputs.count):
        outputs.in_place &= is_one_line(outputs.streams + k, task.narrow)
    return run(task, write_unit, outputs, outputs.stripes, 0)


def write(piece, outputs, order):
    """See `Backend.write`."""
    cdef PieceTask piece_task = PieceTask(piece, order)
    cdef Outputs sink
    cdef int at
    sink.count = len(outputs)
    for at in range(sink.count):
        piece_task.open(sink.streams + at, outputs[at])
    return write_task(&piece_task.task, &sink)
