# The sink for an evaluator. backends/moments.py describes its functions. A unit of work is one stripe of tables.

cdef struct Tally:
    Layout layout
    Stripe first
    Py_ssize_t units
    const int32_t* groups
    bint omit
    const double* values  # Sources that are already computed, and their weights.
    const double* weights


cdef Tally tally_for(layout, cnp.ndarray groups, cnp.ndarray stripes) except *:
    cdef Tally tally
    tally.layout, tally.units = read_layout(layout), cnp.PyArray_DIM(stripes, 0)
    tally.first = Stripe(<double*>cnp.PyArray_DATA(stripes), cnp.PyArray_DIM(stripes, 1), cnp.PyArray_DIM(stripes, 2))
    tally.groups = NULL if groups is None else <const int32_t*>cnp.PyArray_DATA(groups)
    return tally


cdef inline size_t tally_scratch(const Layout* layout) noexcept nogil:
    return ((layout.features + 1) * TILE + layout.width + 2 * layout.features) * sizeof(double)


cdef inline void widen_tile(Worker* worker, const Tally* tally, bint omit, MomentTile* tile, Stripe stripe,
                            real precision) noexcept nogil:
    cdef const real* weights = leave_out_missing(worker, precision) if omit else tile_weights(worker, precision)
    cdef const real* terms
    cdef Py_ssize_t at, i
    for at in range(tally.layout.sources):
        terms = plane(worker, at, precision)
        for i in range(worker.count):
            tile.values[at * TILE + i] = terms[i]
    for i in range(worker.count):
        tile.weights[i] = weights[i]
    terms = plane(worker, tally.layout.sources + 1, precision)
    for i in range(worker.count if omit else 0):
        if terms[i]:
            worker.omitted += 1
            stripe.tables[(tally.groups[worker.start + i] if tally.groups else 0) * tally.layout.width + OMITTED] += 1


cdef void tally_unit(Worker* worker, const void* sink, Py_ssize_t unit) noexcept nogil:
    cdef const Tally* tally = <const Tally*>sink
    cdef Py_ssize_t size = worker.task.size, features = tally.layout.features, count, i
    cdef Py_ssize_t start = stripe_start(size, tally.units, unit), stop = stripe_start(size, tally.units, unit + 1)
    cdef double* scratch = <double*>worker.scratch
    cdef MomentTile tile = MomentTile(scratch, scratch + features * TILE, scratch + (features + 1) * TILE, True)
    cdef Stripe stripe = tally.first
    cdef bint omit
    stripe.tables += unit * stripe.copies * stripe.records * tally.layout.width
    memset(tile.record, 0, tally.layout.width * sizeof(double))
    while start < stop:
        count = min(<Py_ssize_t>TILE, stop - start)
        if tally.values:
            for i in range(tally.layout.sources):
                memcpy(tile.values + i * TILE, tally.values + i * size + start, count * sizeof(double))
            memcpy(tile.weights, tally.weights + start, count * sizeof(double))
        else:
            open_tile(worker, start, count)
            omit = compute_terms(worker, False) and tally.omit
            if worker.declined:
                return
            tile.weighted = omit or worker.task.weighted
            if worker.narrow:
                widen_tile(worker, tally, omit, &tile, stripe, <float>0)
            else:
                widen_tile(worker, tally, omit, &tile, stripe, <double>0)
        add_tile(&tally.layout, &tile, count, tally.groups + start if tally.groups else NULL, stripe)
        start += count


def add_piece(layout, piece, bint omit, groups, stripes, int threads):
    cdef PieceTask piece_task = PieceTask(piece, (0,))
    cdef Tally tally = tally_for(layout, groups, stripes)
    tally.omit, tally.values = omit, NULL
    return run(&piece_task.task, tally_unit, &tally, tally.units, tally_scratch(&tally.layout))


def add_values(layout, values, weights, groups, stripes, int threads):
    cdef Tally tally = tally_for(layout, groups, stripes)
    cdef Task task
    values, weights = numpy.where(weights == 0, 0, values).ravel(), numpy.ascontiguousarray(weights)
    memset(&task, 0, sizeof(Task))
    task.size = task.work = len(weights)
    tally.values, tally.weights = <const double*>first_byte(values), <const double*>first_byte(weights)
    run(&task, tally_unit, &tally, tally.units, tally_scratch(&tally.layout))


def merge_tables(layout, double[:, ::1] table, const double[:, :, ::1] others, int threads):
    cdef Layout own = read_layout(layout)
    cdef Py_ssize_t record, other
    for record in range(table.shape[0]):
        for other in range(others.shape[0]):
            merge_record(&own, &table[record, 0], &others[other, record, 0])
