# The sink for sums along axes. The task is walked as (outer, reduced, inner), and the middle axis is summed away.

cdef enum:
    LONG_RUN = 768  # From this length on, each cell is totalled on its own.
    SHORT_SLAB = 256  # Below this many elements in (reduced, inner), the reduced axes are walked last instead.
    ROUNDS = 128  # Plain additions to a number before it is moved on, which bounds their rounding error.
    MOST_PARTIAL_SUMS = 1 << 19

cdef struct Reduction:
    Py_ssize_t outer, reduced, inner
    # The sink fills one of these two: each cell's sums as in `Backend.sums`, or its finished sum or mean.
    double* sums
    double* values
    bint mean, propagates
    # Worked out by `reduce_task`.
    int results  # Sums for each cell.
    Py_ssize_t strips, strip_width  # The inner axis is cut into strips. A line is one strip at one outer index.
    Py_ssize_t groups, slices  # A unit is one group of lines and one slice of the reduced axis.

cdef struct Target:  # Where a tile's planes are added: to cells, or in turn. Their sums are TILE apart.
    bint in_turn
    Py_ssize_t origin, length
    double* sums


cdef void arrange(Reduction* shape, int* walk, const cnp.npy_intp* lengths, int ndim, uint64_t axes) noexcept:
    """Reorder `walk`, which has the axes in the order of memory, into the three groups. `axes` has a bit for each."""
    cdef int order[MOST_AXES]
    cdef int at, inner_from = ndim, placed = 0
    shape.outer = shape.reduced = shape.inner = 1
    while inner_from and not (axes >> walk[inner_from - 1] & 1 and lengths[walk[inner_from - 1]] > 1):
        inner_from -= 1
        shape.inner *= lengths[walk[inner_from]]
    for at in range(ndim):
        order[at] = walk[at]
        shape.reduced *= lengths[walk[at]] if axes >> walk[at] & 1 else 1
    if shape.reduced == 1 or shape.reduced * shape.inner < SHORT_SLAB:
        shape.inner, inner_from = 1, ndim
    for at in range(inner_from):
        if not axes >> order[at] & 1:
            walk[placed], placed = order[at], placed + 1
            shape.outer *= lengths[order[at]]
    for at in range(inner_from):
        if axes >> order[at] & 1:
            walk[placed], placed = order[at], placed + 1


cdef inline void sum_short_runs(const real* values, Py_ssize_t length, Py_ssize_t runs, double* sums) noexcept nogil:
    """For runs of up to LANES elements, side by side."""
    cdef real lanes[LANES * LANES]
    cdef real parts[LANES]
    cdef double totals[LANES]
    cdef Py_ssize_t block, first, k, j
    for block in range(runs // LANES):
        rows_to_lanes(values + block * LANES * length, lanes, length, length, LANES, NULL)
        for j in range(LANES):
            totals[j] = 0
        for first in range(0, length, 12):
            for j in range(LANES):
                parts[j] = 0
            for k in range(first, min(length, first + 12)):
                for j in range(LANES):
                    parts[j] += lanes[k * LANES + j]
            for j in range(LANES):
                totals[j] += parts[j]
        for j in range(LANES):
            sums[block * LANES + j] = totals[j]
    for j in range(0 if real is float and left_range() else runs - runs % LANES, runs):  # Float32 may overflow.
        sums[j] = sum_of(values + j * length, length)


cdef void add_to_cells(
    const real* values, Py_ssize_t start, Py_ssize_t count, Py_ssize_t length, double* cells,
) noexcept nogil:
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


cdef inline void add_planes(
    Worker* worker, bint some_missing, const real** planes, const Target* target,
) noexcept nogil:
    cdef int features = worker.task.feature_count, at
    read_planes(worker, some_missing, planes)
    for at in range(features + 2):
        if not planes[at] or at == features and not worker.task.weighted:
            continue
        if target.in_turn:
            add_each(planes[at], worker.count, target.sums + at * TILE)
        else:
            add_to_cells(planes[at], worker.start - target.origin, worker.count, target.length, target.sums + at * TILE)


cdef void add_tile_to(Worker* worker, Py_ssize_t start, Py_ssize_t count, const Target* target) noexcept nogil:
    open_tile(worker, start, count)
    cdef bint some_missing = compute_terms(worker, True)
    if worker.narrow:
        add_planes(worker, some_missing, <const float**>worker.scratch, target)
    else:
        add_planes(worker, some_missing, <const double**>worker.scratch, target)


cdef void add_in_turn(
    Worker* worker, Py_ssize_t start, Py_ssize_t step, Py_ssize_t tiles, const Target* target,
) noexcept nogil:
    """Add tiles that begin `step` apart, element by element."""
    cdef Py_ssize_t parts = (tiles + 7) // 8, part, first, last, tile
    for part in range(parts):
        first, last = tiles * part // parts, tiles * (part + 1) // parts
        if not add_down(worker, start + first * step, step, last - first, target.length, target.sums):
            for tile in range(first, last):
                add_tile_to(worker, start + tile * step, target.length, target)


cdef inline bint finish_cells(
    const Task* task, const Reduction* shape, const double* sums, Py_ssize_t step, Py_ssize_t count, double* values,
) noexcept nogil:
    """Return whether each cell has a weight in range and a finite value. With no `step`, its elements all weigh 1."""
    cdef const double* omitted = sums + 2 * step
    cdef bint weighted = task.weighted, mean = shape.mean
    cdef double weight, reduced = shape.reduced
    cdef uint64_t faults = 0
    cdef Py_ssize_t j
    for j in range(count):
        weight = reduced if not step else sums[step + j] if weighted else reduced - omitted[j]
        values[j] = sums[j] / weight if mean else sums[j]
        faults |= bits(or_bits(fault_below(weight, 1e-100), fault_below(absolute(values[j]), 0.0)))
    for j in range(count if shape.propagates and step else 0):
        values[j] = where(omitted[j] > 0, <double>NAN, values[j])
    return faults >> 63 == 0


cdef void deliver(
    Worker* worker, const Reduction* shape, Py_ssize_t slice_, Py_ssize_t cell, Py_ssize_t count, const double* sums,
    bint plain,
) noexcept nogil:
    """Hand over the sums of `count` cells, which are TILE apart. `plain` cells have no weights or omissions to give."""
    cdef Py_ssize_t cells = shape.outer * shape.inner, at
    if not plain:
        worker.omitted += <Py_ssize_t>sum_of(sums + (shape.results - 1) * TILE, count)
    if shape.sums:
        for at in range(1 if plain else shape.results):
            memcpy(shape.sums + (slice_ * shape.results + at) * cells + cell, sums + at * TILE, count * sizeof(double))
    elif plain:
        worker.declined |= not finish_cells(worker.task, shape, sums, 0, count, shape.values + cell)
    else:
        worker.declined |= not finish_cells(worker.task, shape, sums, TILE, count, shape.values + cell)


cdef inline void clear_sums(const Reduction* shape, double* sums, Py_ssize_t count) noexcept nogil:
    cdef int at
    for at in range(shape.results):
        memset(sums + at * TILE, 0, count * sizeof(double))


cdef void sum_strip(
    Worker* worker, const Reduction* shape, Py_ssize_t start, Py_ssize_t rows, Py_ssize_t width, double* sums,
) noexcept nogil:
    """Sum `rows` rows of `width` elements. A strip that has the whole inner axis is added several rows abreast."""
    cdef Py_ssize_t abreast = 1, some, copy, at
    if shape.strips == 1:
        abreast = max(1, min(TILE // width, rows // 8))
        some = abreast
        while some and some * width % LANES:  # Whole blocks need no padded copy.
            some -= 1
        abreast = some or abreast
    cdef Target target = Target(True, 0, 0, sums + shape.results * TILE)
    clear_sums(shape, sums, width)
    if abreast == 1 and rows <= ROUNDS:
        target.sums, target.length = sums, width
        add_in_turn(worker, start, shape.inner, rows, &target)
        return
    while rows and not worker.declined:
        abreast = min(abreast, rows)
        some, target.length = min(rows // abreast, <Py_ssize_t>ROUNDS), abreast * width
        clear_sums(shape, target.sums, target.length)
        add_in_turn(worker, start, abreast * shape.inner, some, &target)
        for at in range(shape.results):
            for copy in range(1, abreast):
                add_each(target.sums + at * TILE + copy * width, width, target.sums + at * TILE)
            add_each(target.sums + at * TILE, width, sums + at * TILE)
        start += some * abreast * shape.inner
        rows -= some * abreast


cdef void sum_runs(
    Worker* worker, const Reduction* shape, Py_ssize_t cell, Py_ssize_t count, double* sums,
) noexcept nogil:
    """Sum `count` cells whose elements follow one another."""
    cdef Py_ssize_t length = shape.reduced, start = cell * length, stop = start + count * length
    cdef Py_ssize_t tile = TILE // (LANES * length) * (LANES * length) if length <= LANES else TILE
    cdef Target target = Target(False, start, length, sums)
    clear_sums(shape, sums, count)
    while start < stop and not worker.declined:
        add_tile_to(worker, start, min(tile, stop - start), &target)
        start += tile


cdef void reduce_unit(Worker* worker, const void* sink, Py_ssize_t unit) noexcept nogil:
    cdef const Reduction* shape = <const Reduction*>sink
    cdef Py_ssize_t group = unit % shape.groups, slice_ = unit // shape.groups, length = shape.reduced
    cdef Py_ssize_t line = stripe_start(shape.outer * shape.strips, shape.groups, group), cell, count, outer, left
    cdef Py_ssize_t last_line = stripe_start(shape.outer * shape.strips, shape.groups, group + 1)
    cdef Py_ssize_t first = stripe_start(length, shape.slices, slice_)
    cdef Py_ssize_t last = stripe_start(length, shape.slices, slice_ + 1)
    cdef double* sums = <double*>(worker.scratch + totals_scratch(worker.task))
    cdef bint plain
    while line < last_line and not worker.declined:
        cell, count, plain = line, 1, False
        if shape.inner > 1:
            outer, left = line // shape.strips, line % shape.strips * shape.strip_width
            cell, count = outer * shape.inner + left, min(shape.strip_width, shape.inner - left)
            sum_strip(worker, shape, (outer * length + first) * shape.inner + left, last - first, count, sums)
        elif length >= LONG_RUN or shape.slices > 1 or shape.outer == 1:
            total_run(worker, line * length + first, line * length + last, sums, TILE)
        else:
            count = min(last_line - line, <Py_ssize_t>TILE)
            if sum_across(worker, cell * length, length, count, sums):
                plain = not worker.omitting
            else:
                sum_runs(worker, shape, cell, count, sums)
        deliver(worker, shape, slice_, cell, count, sums, plain)
        line += 1 if shape.inner > 1 else count


cdef Py_ssize_t reduce_task(const Task* task, Reduction wanted) except -1:
    """Return the count omitted."""
    cdef Reduction shape = wanted
    cdef Py_ssize_t stripes = stripes_for(task), cells = shape.outer * shape.inner, omitted, i
    cdef Py_ssize_t shortest = max(1, (ROUNDS if shape.inner > 1 else LONG_RUN) // max(1, task.width))
    shape.results = task.totals + 2
    cdef Py_ssize_t size = shape.results * cells
    shape.strips = (shape.inner + TILE - 1) // TILE
    shape.strip_width = (shape.inner + shape.strips * LANES - 1) // (shape.strips * LANES) * LANES
    shape.strips = (shape.inner + shape.strip_width - 1) // shape.strip_width
    shape.groups, shape.slices = min(stripes, shape.outer * shape.strips), 1
    while 2 * shape.slices <= min(stripes // shape.groups, MOST_PARTIAL_SUMS // size, shape.reduced // shortest):
        shape.slices *= 2
    if shape.slices > 1:
        shape.sums = <double*>malloc(shape.slices * size * sizeof(double))
        if not shape.sums:
            raise MemoryError
    try:
        omitted = run(
            task, reduce_unit, &shape, shape.groups * shape.slices,
            totals_scratch(task) + 2 * shape.results * TILE * sizeof(double),
        )
        for i in range(1, shape.slices):
            add_each(shape.sums + i * size, size, shape.sums)
        if wanted.sums:
            memmove(wanted.sums, shape.sums, size * sizeof(double) if shape.slices > 1 else 0)
            for i in range(0 if task.weighted else cells):
                wanted.sums[size - 2 * cells + i] = shape.reduced - wanted.sums[size - cells + i]
        elif shape.sums and not finish_cells(task, &shape, shape.sums, cells, cells, shape.values):
            raise Declined
    finally:
        if shape.slices > 1:
            free(shape.sums)
    return omitted


def sums(piece, axes, order):
    """See `Backend.sums`."""
    cdef cnp.npy_intp lengths[MOST_AXES + 1]
    cdef int walk[MOST_AXES]
    cdef int at, ndim = len(order)
    cdef uint64_t reduced_axes = 0
    cdef Reduction shape
    for at in range(ndim):
        lengths[at], walk[at] = piece.shape[at], order[at]
        reduced_axes |= <uint64_t>(at in axes) << at
    arrange(&shape, walk, lengths, ndim, reduced_axes)
    cdef PieceTask piece_task = PieceTask(piece, [walk[at] for at in range(ndim)])
    cdef list kept = [axis for axis in order if axis not in axes]
    lengths[0] = piece_task.task.totals + 2
    for at, axis in enumerate(kept, 1):
        lengths[at] = piece.shape[axis]
    cdef cnp.ndarray result = cnp.PyArray_ZEROS(len(kept) + 1, lengths, cnp.NPY_DOUBLE, False)
    shape.sums = <double*>cnp.PyArray_DATA(result)
    if piece_task.task.size:
        reduce_task(&piece_task.task, shape)
    return result if len(kept) < 2 else result.transpose([0, *[kept.index(axis) + 1 for axis in sorted(kept)]])
