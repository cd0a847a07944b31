# All of a task's features in the open tile, in one precision. This is what the sinks are given.

cdef inline Outcome terms_in(Worker* worker, bint weigh, real precision) noexcept nogil:
    cdef Outcome worst = CLEAN, outcome
    cdef int at
    for at in range(worker.task.feature_count):
        if worker.task.features[at].recipe.by_row:
            outcome = row_terms(worker, at, weigh, plane(worker, at, <double>0), NULL, 0)
        else:
            outcome = element_terms(worker, at, weigh, plane(worker, at, precision), <real*>NULL)
        worst = worse(worst, outcome)
        if not is_settled(worst):
            break
    return worst


cdef bint compute_terms(Worker* worker, bint weigh) noexcept nogil:
    """Fill each feature's plane, in normal form, and return whether some are missing.

    The planes hold float32 if `worker.narrow` is set afterwards, and nothing of use if `worker.declined` is.
    """
    cdef Outcome outcome = terms_in(worker, weigh, <float>0) if worker.narrow else UNSETTLED
    if outcome == UNSETTLED:
        if worker.narrow:
            set_precision(worker, False)
        outcome = terms_in(worker, weigh, <double>0)
    worker.declined |= outcome == BAD
    return outcome == SOME_MISSING


cdef const real* leave_out_missing(Worker* worker, real precision) noexcept nogil:
    """Take an element that any feature misses out of all. Return the weights that are left.

    The last plane gets 1 for each element left out, and 0 for the others.
    """
    cdef int features = worker.task.feature_count, at
    cdef const real* given = tile_weights(worker, precision)
    cdef real* weights = plane(worker, features, precision)
    cdef real* omitted = plane(worker, features + 1, precision)
    cdef real* terms
    cdef Py_ssize_t count = worker.padded, i
    for at in range(features):
        terms = plane(worker, at, precision)
        for i in range(count):
            omitted[i] = where(terms[i] != terms[i], <real>1, omitted[i] if at else <real>0)
    for at in range(features):
        terms = plane(worker, at, precision)
        for i in range(count):
            terms[i] = where(omitted[i] != 0, <real>0, terms[i])
    for i in range(count):
        weights[i] = where(omitted[i] != 0, <real>0, given[i])
    return weights


cdef inline void read_planes(Worker* worker, bint some_missing, const real** planes) noexcept nogil:
    """Point at the features' weighted terms, the weights and the omissions; NULL for a plane that is all 0."""
    cdef int features = worker.task.feature_count, at
    for at in range(features):
        planes[at] = plane(worker, at, <real>0)
    planes[features] = leave_out_missing(worker, <real>0) if some_missing else tile_weights(worker, <real>0)
    planes[features + 1] = plane(worker, features + 1, <real>0) if some_missing else NULL
