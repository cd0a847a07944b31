# The sink for sums along axes. The task is walked as (outer, reduced, inner), and the middle axis is summed away.

cdef enum:
    LONG_RUN = 2048  # From this length on, each cell is totalled on its own.
    SHORT_SLAB = 256  # Below this many elements in (reduced, inner), the reduced axes are walked last instead.
    ROUNDS = 128  # Plain additions to a number before it is moved on, which bounds their rounding error.
    MOST_PARTIAL_SUMS = 1 << 19

cdef struct Reduction:
    Py_ssize_t outer, reduced, inner
    Py_ssize_t strips, strip_width  # The inner axis is cut into strips. A line is one strip at one outer index.
    Py_ssize_t groups, slices  # A unit is one group of lines and one slice of the reduced axis.
    double* sums  # (slices, results, outer, inner), zero at the start.


cdef inline void sum_short_runs(const real* values, Py_ssize_t length, Py_ssize_t runs, double* sums) noexcept nogil:
    """For runs of up to LANES elements, LANES runs at a time."""
    cdef real lanes[LANES * LANES]
    cdef double totals[LANES]
    cdef Py_ssize_t block, k, j
    for block in range(runs // LANES):
        rows_to_lanes(values + block * LANES * length, lanes, length)
        for j in range(LANES):
            totals[j] = 0
        for k in range(length):
            for j in range(LANES):
                totals[j] += lanes[k * LANES + j]
        for j in range(LANES):
            sums[block * LANES + j] = totals[j]
    for j in range(runs - runs % LANES, runs):
        sums[j] = sum_of(values + j * length, length)


cdef void add_to_cells(const real* values, Py_ssize_t start, Py_ssize_t count, Py_ssize_t length, double* cells) noexcept nogil:
    """Each cell takes the next `length` elements."""
    cdef Py_ssize_t cell = start // length, part = length - start % length
    if length <= LANES:
        sum_short_runs(values, length, count // length, cells + cell)
        return
    while count:
        part = min(part, count)
        cells[cell] += sum_of(values, part)
        values += part
        count -= part
        cell, part = cell + 1, length


cdef void add_in_turn(const real* values, Py_ssize_t start, Py_ssize_t count, Py_ssize_t period, double* sums) noexcept nogil:
    """The sums take one element each in turn."""
    cdef Py_ssize_t phase = start % period, part, i
    while count:
        part = min(count, period - phase)
        for i in range(part):
            sums[phase + i] += values[i]
        values += part
        count -= part
        phase = 0


cdef struct Target:  # Where a tile's planes are added: to cells, or in turn.
    bint in_turn
    Py_ssize_t origin, length
    double* sums
    Py_ssize_t step  # From one plane's sums to the next.


cdef inline void add_planes(Worker* worker, bint some_missing, const real** planes, const Target* target) noexcept nogil:
    cdef int features = worker.task.feature_count, at
    cdef Py_ssize_t start = worker.start - target.origin
    read_planes(worker, some_missing, planes)
    for at in range(features + 2):
        if not planes[at] or at == features and not worker.task.weighted:
            continue
        if target.in_turn:
            add_in_turn(planes[at], start, worker.count, target.length, target.sums + at * target.step)
        else:
            add_to_cells(planes[at], start, worker.count, target.length, target.sums + at * target.step)


cdef void add_run(Worker* worker, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t tile, const Target* target) noexcept nogil:
    cdef bint some_missing
    while start < stop and not worker.declined:
        open_tile(worker, start, min(tile, stop - start))
        some_missing = compute_terms(worker, True)
        if worker.narrow:
            add_planes(worker, some_missing, <const float**>worker.scratch, target)
        else:
            add_planes(worker, some_missing, <const double**>worker.scratch, target)
        start += tile


cdef void reduce_strip(
    Worker* worker, const Reduction* shape, Py_ssize_t line, Py_ssize_t first, Py_ssize_t last, double* sums,
) noexcept nogil:
    """Sum one line from `first` to `last` on the reduced axis. A narrow strip is added several rows abreast."""
    cdef int results = worker.task.feature_count + 2, at
    cdef Py_ssize_t outer = line // shape.strips, left = line % shape.strips * shape.strip_width
    cdef Py_ssize_t width = min(shape.strip_width, shape.inner - left), row, rows, copy, j
    cdef Py_ssize_t abreast = max(1, min(TILE // width, (last - first) // 16)) if shape.strips == 1 else 1
    cdef Target target = Target(True, 0, abreast * width, <double*>worker.scratch + results, TILE)
    cdef double* partial
    cdef double* cells
    while first < last:
        rows = min(last - first, ROUNDS * abreast)
        for at in range(results):
            memset(target.sums + at * TILE, 0, target.length * sizeof(double))
        for row in range(first, first + (1 if shape.strips == 1 else rows)):
            target.origin = (outer * shape.reduced + row) * shape.inner + left
            add_run(worker, target.origin, target.origin + (rows if shape.strips == 1 else 1) * width, TILE, &target)
        for at in range(results):
            partial, cells = target.sums + at * TILE, sums + (at * shape.outer + outer) * shape.inner + left
            for copy in range(1, abreast):
                for j in range(width):
                    partial[j] += partial[copy * width + j]
            for j in range(width):
                cells[j] += partial[j]
        first += rows


cdef void reduce_unit(Worker* worker, const void* sink, Py_ssize_t unit) noexcept nogil:
    cdef const Reduction* shape = <const Reduction*>sink
    cdef Py_ssize_t group = unit % shape.groups, slice_ = unit // shape.groups, length = shape.reduced, line
    cdef Py_ssize_t lines = shape.outer * shape.strips, cells = shape.outer * shape.inner
    cdef Py_ssize_t first_line = stripe_start(lines, shape.groups, group)
    cdef Py_ssize_t last_line = stripe_start(lines, shape.groups, group + 1)
    cdef Py_ssize_t first = stripe_start(length, shape.slices, slice_)
    cdef Py_ssize_t last = stripe_start(length, shape.slices, slice_ + 1)
    cdef double* sums = shape.sums + slice_ * (worker.task.feature_count + 2) * cells
    cdef Target target = Target(False, 0, length, sums, cells)
    if shape.inner > 1:
        for line in range(first_line, last_line):
            reduce_strip(worker, shape, line, first, last, sums)
    elif length >= LONG_RUN or shape.slices > 1 or cells == 1:
        for line in range(first_line, last_line):
            total_run(worker, line * length + first, line * length + last, sums + line, cells)
    else:
        line = TILE // (LANES * length) * (LANES * length) if length <= LANES else TILE
        add_run(worker, first_line * length, last_line * length, line, &target)


cdef int reduce_task(const Task* task, Py_ssize_t reduced, Py_ssize_t inner, double* sums) except -1:
    """Fill `sums`, zero at the start, with each feature's weighted sums, the weights and the counts omitted."""
    cdef Reduction shape
    cdef Py_ssize_t stripes = stripes_for(task), results = task.feature_count + 2, cells = task.size // reduced
    cdef Py_ssize_t size = results * cells, i, j
    cdef size_t scratch = totals_scratch(task) + (results * TILE * sizeof(double) if inner > 1 else 0)
    shape.outer, shape.reduced, shape.inner, shape.sums = cells // inner, reduced, inner, sums
    shape.strips = (inner + TILE - 1) // TILE
    shape.strip_width = (inner + shape.strips * LANES - 1) // (shape.strips * LANES) * LANES
    shape.strips = (inner + shape.strip_width - 1) // shape.strip_width
    shape.groups, shape.slices = min(stripes, shape.outer * shape.strips), 1
    while shape.groups * shape.slices < stripes and 2 * shape.slices * size <= MOST_PARTIAL_SUMS:
        if reduced * max(1, task.width) < 2 * shape.slices * (ROUNDS if inner > 1 else LONG_RUN) or reduced < 2 * shape.slices:
            break
        shape.slices *= 2
    if shape.slices > 1:
        shape.sums = <double*>calloc(shape.slices * size, sizeof(double))
        if not shape.sums:
            raise MemoryError
    try:
        run(task, reduce_unit, &shape, shape.groups * shape.slices, scratch)
        for i in range(shape.slices if shape.slices > 1 else 0):
            for j in range(size):
                sums[j] += shape.sums[i * size + j]
    finally:
        if shape.slices > 1:
            free(shape.sums)
    if not task.weighted:
        for j in range(cells):
            sums[size - 2 * cells + j] = reduced - sums[size - cells + j]
    return 0


def sums(piece, axes, order):
    """See `Backend.sums`."""
    cdef Py_ssize_t reduced = 1, inner = 1
    cdef list kept = [axis for axis in order if axis not in axes], trailing = []
    shape = piece.shape
    for axis in order:
        if axis in axes:
            reduced *= shape[axis]
            if shape[axis] > 1:
                inner, trailing = 1, []
        else:
            inner *= shape[axis]
            trailing.append(axis)
    if reduced == 1 or reduced * inner < SHORT_SLAB:
        inner, trailing = 1, []
    cdef PieceTask piece_task = PieceTask(
        piece, kept[: len(kept) - len(trailing)] + [axis for axis in order if axis in axes] + trailing
    )
    cdef cnp.npy_intp dimensions[MOST_AXES + 1]
    cdef int at
    dimensions[0] = piece_task.task.feature_count + 2
    for at, axis in enumerate(kept, 1):
        dimensions[at] = shape[axis]
    cdef cnp.ndarray result = cnp.PyArray_ZEROS(len(kept) + 1, dimensions, cnp.NPY_DOUBLE, False)
    if piece_task.task.size:
        reduce_task(&piece_task.task, reduced, inner, <double*>cnp.PyArray_DATA(result))
    return result if len(kept) < 2 else result.transpose([0, *[kept.index(axis) + 1 for axis in sorted(kept)]])
