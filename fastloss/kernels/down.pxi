# The short way to sums along an axis, for one unweighted feature: a loop goes down a few rows with each lane a column,
# and their terms never leave the registers. It gives up on anything but ordinary and missing values.
#
# Its sums are laid out like those of axes.pxi, where the counts omitted follow the totals and the weights.

cdef enum:
    DEEPEST = 12  # Rows in one loop. With an outlier among them, float32 keeps 1e-6.
    DOWN_LEAD = 512  # Bytes by which it fetches ahead, in each of its rows.
    OMITTED_SUMS = 2 * TILE


cdef inline void add_each(const real* values, Py_ssize_t count, double* sums) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] += values[i]


cdef inline bint may_go_down(const Worker* worker) noexcept nogil:
    cdef const Task* task = worker.task
    return (
        task.feature_count == 1 and not task.weighted and task.features.recipe.down[task.narrow][False] != NULL
        and worker.tiles >= worker.resting_until
    )


cdef inline bint went_well(Worker* worker, bint sound) noexcept nogil:
    """If not, the next try omits missing values, or after that there is none for a while."""
    if worker.narrow and left_range() or not sound and worker.omitting:
        worker.resting_until, worker.omitting = worker.tiles + RESTING_TILES, False
        return False
    worker.omitting |= not sound
    return sound


cdef inline Operands operands_down(Worker* worker, Py_ssize_t start, real precision) noexcept nogil:
    open_tile(worker, start, 0)
    return bare_operands(worker, worker.task.features, precision)


cdef inline bint go_down(const Worker* worker, const Operands* operands) noexcept nogil:
    return is_sound(worker.task.features.recipe.down[worker.narrow][worker.omitting](operands))


cdef inline Py_ssize_t columns_in_buffer(Py_ssize_t depth, real precision) noexcept nogil:
    return <Py_ssize_t>BUFFER // (depth * LANES * <Py_ssize_t>sizeof(real)) * LANES


cdef inline const real* stacked(
    Worker* worker, int at, Py_ssize_t start, Py_ssize_t step, const Operands* operands, real precision,
) noexcept nogil:
    """A column's rows that begin `step` apart, converted into its buffer as far apart as the operands say."""
    cdef real* buffer = column_buffer(worker, at, precision)
    cdef real* target
    cdef const real* values
    cdef Py_ssize_t row
    for row in range(operands.depth):
        target = buffer + row * operands.step
        values = load(worker, worker.task.columns + at, start + row * step, operands.count, target)
        if values != target:
            memcpy(target, values, operands.count * sizeof(real))
    return buffer


cdef inline bint add_down_in(
    Worker* worker, Py_ssize_t start, Py_ssize_t step, Py_ssize_t depth, Py_ssize_t count, double* sums, real precision,
) noexcept nogil:
    cdef const Task* task = worker.task
    cdef const Feature* feature = task.features
    cdef real* found = plane(worker, 0, precision)
    cdef real* omitted = plane(worker, 1, precision)
    cdef Operands operands = operands_down(worker, start, precision)
    cdef Py_ssize_t widest = count if task.in_place else columns_in_buffer(depth, precision), first = 0
    cdef bint sound = True
    operands.depth, operands.step = depth, step if task.in_place else widest
    if operands.coming[0] and task.in_place:
        look_ahead(&operands, task, feature, start + DOWN_LEAD // <Py_ssize_t>sizeof(real))
    else:
        operands.coming[0] = NULL
    while first < count and sound:
        first = min(first, count - LANES)
        operands.count = min(widest, count - first)
        operands.outputs[0], operands.outputs[1] = found + first, omitted + first
        if task.in_place:
            operands.truth = locate(&task.columns[feature.truth].values, start)
            operands.prediction = locate(&task.columns[feature.prediction].values, start)
        else:
            operands.truth = stacked(worker, feature.truth, start + first, step, &operands, precision)
            operands.prediction = stacked(worker, feature.prediction, start + first, step, &operands, precision)
        sound = go_down(worker, &operands)
        first += widest
    if not went_well(worker, sound):
        return False
    add_each(found, count, sums)
    add_each(omitted, count if worker.omitting else 0, sums + OMITTED_SUMS)
    return True


cdef bint add_down(
    Worker* worker, Py_ssize_t start, Py_ssize_t step, Py_ssize_t depth, Py_ssize_t count, double* sums,
) noexcept nogil:
    """Add `depth` rows of `count` elements, which begin `step` apart, to `sums`. Return whether it did."""
    while count >= LANES and may_go_down(worker):
        if worker.task.narrow and add_down_in(worker, start, step, depth, count, sums, <float>0):
            return True
        if not worker.task.narrow and add_down_in(worker, start, step, depth, count, sums, <double>0):
            return True
    return False


cdef inline const real* transposed(
    const real* values, Py_ssize_t length, const Operands* operands, real* lanes, int which,
) noexcept nogil:
    """The first `depth` elements of `count` runs, as rows that have an element of each.

    It asks for as much of the operands' `coming[which]`.
    """
    cdef Py_ssize_t block, depth = operands.depth
    for block in range(operands.count // LANES):
        rows_to_lanes(
            values + block * LANES * length, lanes + block * LANES, length, depth, operands.count,
            <const void*>(<size_t>operands.coming[which] + block * LANES * depth * sizeof(real)),
        )
    return lanes


cdef inline void set_or_add(const real* values, Py_ssize_t count, double* sums, bint adding) noexcept nogil:
    if adding:
        add_each(values, count, sums)
    else:
        convert(values, sums, count)


cdef inline const real* runs_of(
    Worker* worker, int at, Py_ssize_t start, Py_ssize_t count, real precision,
) noexcept nogil:
    return load(worker, worker.task.columns + at, start, count, column_buffer(worker, at, precision))


cdef inline bint sum_across_in(
    Worker* worker, Py_ssize_t start, Py_ssize_t length, Py_ssize_t runs, double* sums, real precision,
) noexcept nogil:
    cdef const Feature* feature = worker.task.features
    cdef real* found = plane(worker, 0, precision)
    cdef real* omitted = <real*>worker.spare  # Free once the columns are loaded.
    cdef const real* truth
    cdef const real* prediction
    cdef Operands operands = operands_down(worker, start, precision)
    cdef Py_ssize_t most = max(<Py_ssize_t>LANES, columns_in_buffer(length, precision))
    cdef Py_ssize_t parts = (length + DEEPEST - 1) // DEEPEST, run = 0, count, at, part, first
    cdef bint sound = True
    operands.outputs[0], operands.outputs[1] = found, omitted
    while run < runs and sound:
        run = min(run, runs - LANES)
        operands.count = operands.step = count = min(most, (runs - run) // LANES * LANES)
        at, first = start + run * length, 0
        truth = runs_of(worker, feature.truth, at, count * length, precision)
        prediction = runs_of(worker, feature.prediction, at, count * length, precision)
        for part in range(parts):
            operands.depth = min(length, (length * (part + 1) // parts + 3) // 4 * 4) - first  # Whole strips.
            look_ahead(&operands, worker.task, feature, at + (length + first) * count)
            operands.truth = transposed(truth + first, length, &operands, plane(worker, 1, precision), 0)
            operands.prediction = transposed(prediction + first, length, &operands, plane(worker, 2, precision), 1)
            operands.coming[0] = NULL  # Transposing takes most of the time, and has done the fetching.
            sound &= go_down(worker, &operands)
            set_or_add(found, count, sums + run, part)
            set_or_add(omitted, count if worker.omitting else 0, sums + OMITTED_SUMS + run, part)
            first += operands.depth
        run += count
    return went_well(worker, sound)


cdef bint sum_across(Worker* worker, Py_ssize_t start, Py_ssize_t length, Py_ssize_t runs, double* sums) noexcept nogil:
    """Sum short runs that follow one another, by turning them into columns. Return whether it did.

    It sets the counts omitted only if `worker.omitting` is true afterwards.
    """
    cdef bint narrow = worker.task.narrow
    cdef bint fits = worker.task.in_place or length * LANES * (4 if narrow else 8) <= BUFFER
    while fits and runs >= LANES and may_go_down(worker):
        if narrow and sum_across_in(worker, start, length, runs, sums, <float>0):
            return True
        if not narrow and sum_across_in(worker, start, length, runs, sums, <double>0):
            return True
    return False
