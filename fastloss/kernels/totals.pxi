# The sink for sums over a run of elements. It leaves the terms in registers wherever it can.

cdef inline size_t totals_scratch(const Task* task) noexcept nogil:
    """A tile's sums, the run's sums in two parts each, and the addresses of the planes."""
    return (task.totals + 2) * (3 * sizeof(double) + sizeof(void*))


cdef inline bint total_by_routes(Worker* worker, double* sums, real precision) noexcept nogil:
    """Total each feature in a single loop: the cheapest that has not failed of late. Return whether they all did."""
    cdef const Task* task = worker.task
    cdef bint narrow = real is float, is_padded = worker.count < worker.padded, weighted = task.weighted or is_padded
    cdef uint8_t* routes = worker.routes + narrow * task.feature_count
    cdef Operands operands
    cdef Sums found
    cdef Loop loop
    cdef int at, route = NO_ROUTE
    for at in range(task.feature_count):
        operands = operands_of(worker, task.features + at, precision)
        operands.outputs[0], operands.state = plane(worker, at, precision), sums + 1
        for route in range(max(<int>routes[at], <int>BY_WEIGHTED_SUM if weighted else 0), <int>NO_ROUTE + 1):
            if not is_padded:
                routes[at] = route
            if route == NO_ROUTE:
                return False
            loop = task.features[at].recipe.routes[narrow][route]
            if not loop or BY_WEIGHTED_SUM <= route < BY_FULL_FORMULA and not weighted:
                continue
            if route == BY_FULL_FORMULA and worker.count > TILE:
                return False
            found = loop(&operands)
            if route == BY_FULL_FORMULA:
                found.weight = sum_of(<const real*>operands.weights, worker.count) if weighted else worker.count
            if narrow and left_range():
                if route < BY_PLAIN_SUM:
                    continue
                if not worker.smooth:  # Nor did the last tile stay in range.
                    routes[at] = NO_ROUTE
                set_precision(worker, False)
                return False
            if is_sound(found):
                break
        # Two features omit the same elements only if they read the same columns.
        if found.omitted and task.column_count > 2 or at and found.omitted != sums[task.totals + 1]:
            routes[at] = NO_ROUTE
            return False
        worker.smooth = route < BY_FULL_FORMULA
        sums[at], sums[task.totals], sums[task.totals + 1] = found.total, found.weight, found.omitted
    return True


cdef inline bint total_by_bytes(Worker* worker, double* sums, real precision) noexcept nogil:
    """In a loop that reads labels of one byte where they lie. Return whether all was well."""
    cdef const Feature* feature = worker.task.features
    cdef const Stream* truth = &worker.task.columns[feature.truth].values
    cdef Operands operands = bare_operands(worker, feature, precision)
    operands.truth, operands.prediction = truth.data + worker.start, tile_column(worker, feature.prediction, precision)
    operands.lowest_byte = -(truth.kind == c'i' and feature.recipe.constants[LOWEST_TRUTH] < 0)
    cdef Sums found = feature.recipe.bytes[real is float](&operands)
    sums[0], sums[1], sums[2] = found.total, found.weight, 0
    worker.smooth = not (real is float and left_range()) and is_sound(found)
    return worker.smooth


cdef inline bint total_in_either_precision(Worker* worker, double* sums) noexcept nogil:
    if not worker.narrow:
        return total_by_routes(worker, sums, <double>0)
    if total_by_routes(worker, sums, <float>0):
        return True
    cdef bint in_range = worker.narrow
    if worker.count > TILE:
        return False
    set_precision(worker, False)
    if total_by_routes(worker, sums, <double>0):
        worker.smooth = False
        return True
    set_precision(worker, in_range)
    return False


cdef inline void total_planes(Worker* worker, bint some_missing, const real** planes, double* sums) noexcept nogil:
    cdef int at
    read_planes(worker, some_missing, planes)
    for at in range(worker.task.feature_count + 2):
        sums[at] = sum_of(planes[at], worker.count) if planes[at] else 0


cdef void total_run(Worker* worker, Py_ssize_t start, Py_ssize_t stop, double* out, Py_ssize_t step) noexcept nogil:
    """Store the weighted sum of each feature, the weight and the count omitted, `step` apart."""
    cdef const Task* task = worker.task
    cdef int results = task.totals + 2, at
    cdef double* tile_sums = <double*>worker.scratch
    cdef double* sums = tile_sums + results
    cdef void* planes = sums + 2 * results
    cdef Py_ssize_t count, room = 2 * TILE if task.narrow else TILE  # What the buffers hold.
    cdef bint some_missing, by_bytes = task.by_bytes
    if task.in_place:  # Several features read a tile in turn, so it has to stay in the first cache.
        room = SPAN if task.feature_count == 1 else 2 * room
    for at in range(2 * results):
        sums[at] = 0
    while start < stop and not worker.declined:
        count = next_tile(stop - start, worth_risking(worker, SPAN if by_bytes else room))
        open_tile(worker, start, count)
        if by_bytes and count >= LANES:
            by_bytes = total_by_bytes(worker, tile_sums, <float>0) if task.narrow else total_by_bytes(
                worker, tile_sums, <double>0
            )
            if not by_bytes:
                continue
        elif task.width or not total_in_either_precision(worker, tile_sums):
            if is_retried_in_parts(worker):
                continue
            if task.totals > task.feature_count:  # A joint kernel has no other way.
                worker.declined = True
                break
            some_missing = compute_terms(worker, True)
            if worker.narrow:
                total_planes(worker, some_missing, <const float**>planes, tile_sums)
            else:
                total_planes(worker, some_missing, <const double**>planes, tile_sums)
        for at in range(results):
            add_exactly(sums + 2 * at, tile_sums[at])
        start += count
    for at in range(results):
        out[at * step] = read_exactly(sums + 2 * at)
