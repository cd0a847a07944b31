# The sink for an evaluator: backends/moments.py describes its functions. Each unit of work has a stripe of its own.

cdef enum:
    CACHED_TABLE = 65536  # The most numbers in a table whose records need not be fetched early.
    PENDING_ROWS = 4  # Pending sums pay if a stripe has this many rows to a record.
    GROUPED_UNIT = 16384  # Rows. Groups come a slab at a time, which has to be cut finely to suit many threads.
    THREADED_TOTAL = 65536  # Numbers.
    SCATTER_WORK = 8  # What adding a term to its group's record costs, in elements of plain arithmetic.
    STRONGEST_CANCELLATION = 32  # The most by which Σ z² may exceed Σ (z - mean)², if that is to come from it.
    SHARED_STRIP = 4096  # The bytes of a column that several features read in turn.
    RESPITE = 32  # Tiles that are not given to `add_by_squares` after it has declined one.

cdef struct Tally:
    Layout layout
    double* tables  # (stripes, records, width)
    char* pending  # (stripes, records), or NULL.
    Py_ssize_t stripes, records
    # Of the rows in hand.
    Py_ssize_t units
    const int32_t* groups
    bint omit, by_squares, pends
    const double* values  # Sources that are already computed, (sources, rows), and their weights; or NULL.
    const double* weights


cdef inline Squares* sums_of(double* sums, Py_ssize_t feature) noexcept nogil:
    """Whole cache lines apart."""
    return <Squares*>(sums + feature * ((sizeof(Squares) + 63) // 64 * 8))


cdef inline void move_on(Operands* operands, size_t size) noexcept nogil:
    cdef int at
    operands.truth = <const void*>(<size_t>operands.truth + size)
    operands.prediction = <const void*>(<size_t>operands.prediction + size)
    for at in range(2):
        operands.coming[at] = <const void*>(<size_t>operands.coming[at] + size)


cdef inline void sum_squares(Worker* worker, double* sums, bint omitting, real precision) noexcept nogil:
    """Of each feature in the open tile.

    Several features take turns at a strip, which stays in the first cache. Each asks for its share of a later strip,
    so that memory is evenly busy.
    """
    cdef const Task* task = worker.task
    cdef const Feature* feature
    cdef const Recipe* recipe
    cdef Squares* own
    cdef Py_ssize_t features = task.feature_count, count = worker.count, start = 0, ahead, at
    cdef Py_ssize_t strip = count if features == 1 else SHARED_STRIP // sizeof(real), share = strip // features
    cdef bint has_pair = task.column_count <= 2  # A loop has just two arrays to ask for.
    for at in range(features):
        own, feature, recipe = sums_of(sums, at), task.features + at, &task.features[at].recipe
        own.loop = recipe.omitting_squares[real is float] if omitting else recipe.squares[real is float]
        own.operands = operands_of(worker, feature, precision)
        own.operands.state = <double*>own
        own.pace = LANES * sizeof(real) // features if has_pair and own.operands.coming[0] else 0
        if features > 1:
            look_ahead(&own.operands, task, task.features, worker.start + 2 * strip + at * share)
    while start < count:
        for at in range(features):
            own, ahead = sums_of(sums, at), start - count + 2 * strip + at * share
            if not has_pair:
                fetch_next_tile(worker, ahead, ahead + share)
            own.operands.count = min(strip, count - start)
            own.loop(&own.operands)
            move_on(&own.operands, strip * sizeof(real))
        start += strip


cdef bint add_by_squares(
    Worker* worker, const Tile* tile, double* sums, bint omitting, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Add these rows to the one record without storing a term, unless anything about them needs care."""
    cdef const Task* task = worker.task
    cdef double* own = tile.own
    cdef Squares* found
    cdef double count = 0, kept, total, squares, spread
    cdef Py_ssize_t rows = stop - start, longest = SPAN if task.in_place else TILE, at
    for at in range(task.feature_count):
        memset(sums_of(sums, at), 0, sizeof(Squares))
    while start < stop:
        open_tile(worker, start, min(stop - start, longest))
        if worker.narrow:
            sum_squares(worker, sums, omitting, <float>0)
        else:
            sum_squares(worker, sums, omitting, <double>0)
        start += worker.count
    for at in range(task.feature_count):
        found = sums_of(sums, at)
        kept, total = rows - sum_of_lanes(found.omitted), sum_of_lanes(found.total)
        squares = sum_of_lanes(found.squares)
        spread = squares - total * (total / kept)
        if not (is_finite(squares) and squares <= STRONGEST_CANCELLATION * spread) or at and kept != count:
            worker.flags_stale = True
            return False
        count, own[tile.layout.first_pair + at] = kept, spread
        own[total_at(at)], own[centre_at(at)] = total, total / kept
    if worker.narrow and left_range():
        return False
    own[COUNT] = own[WEIGHT] = own[SQUARES] = count
    merge_record(tile.layout, tile.table, own)
    tile.table[OMITTED] += rows - count
    worker.omitted += rows - <Py_ssize_t>count
    return True


cdef inline void take_terms(Worker* worker, Tile* tile, bint omit, double* buffers, real precision) noexcept nogil:
    """Point the tile at its sources and weights as float64, and count what it omits."""
    cdef const Task* task = worker.task
    cdef double* weights = buffers + tile.layout.features * TILE
    cdef const real* terms
    cdef const real* omitted = plane(worker, task.feature_count + 1, precision)
    cdef Py_ssize_t count = worker.count, i
    cdef int at
    tile.weighted, tile.weights = task.weighted or omit, WIDE_ONES
    if task.weighted:  # Read afresh, since float32 would round the total weight.
        tile.weights = load(worker, task.columns + task.column_count, worker.start, count, weights)
    if omit:
        leave_out_missing(worker, precision)
        for i in range(count):
            weights[i] = where(omitted[i] != 0, <double>0, tile.weights[i])
        tile.weights = weights
        count_omitted(worker, tile, omitted)
    for at in range(task.feature_count):
        terms = plane(worker, at, precision)
        tile.values[at] = buffers + at * TILE if real is float else <double*>terms
        for i in range(count if real is float else 0):
            buffers[at * TILE + i] = terms[i]


cdef inline void count_omitted(Worker* worker, const Tile* tile, const real* omitted) noexcept nogil:
    cdef Py_ssize_t found = <Py_ssize_t>sum_of(omitted, worker.count), i
    cdef int32_t rows[TILE]
    worker.omitted += found
    if not tile.groups:
        tile.table[OMITTED] += found
        return
    found = 0
    for i in range(worker.count):
        rows[found] = <int32_t>i
        found += omitted[i] != 0
    for i in range(found):
        tile.table[tile.groups[rows[i]] * tile.layout.width + OMITTED] += 1


cdef void derive_features(Tile* tile, Py_ssize_t count, double* buffers) noexcept nogil:
    """The features that follow the sources. backends/moments_table.py's `Layout` lists them."""
    cdef const Layout* layout = tile.layout
    cdef const double* pivots = tile.table + layout.width - 1
    cdef const double* a = tile.values[layout.sources - 1]
    cdef const double* b
    cdef double* out = buffers + (layout.sources - 1) * TILE
    cdef double pivot = pivots[0], deviation
    cdef Py_ssize_t i, row
    if layout.centred:
        for row in range(count):
            deviation = a[row] - (pivots[tile.groups[row] * layout.width] if tile.groups else pivot)
            out[row] = where(tile.weights[row] != 0, deviation, <double>0)
        for row in range(count):
            out[TILE + row] = out[row] * out[row]
        tile.values[layout.sources - 1], tile.values[layout.sources] = out, out + TILE
    for i in range(layout.differences):
        a, b = tile.values[layout.operands[2 * i]], tile.values[layout.operands[2 * i + 1]]
        out = buffers + (layout.sources + layout.centred + i) * TILE
        tile.values[layout.sources + layout.centred + i] = out
        for row in range(count):
            out[row] = a[row] - b[row]


cdef size_t lay_out_tile(Tile* tile, double** buffers, char* memory, const Tally* tally) noexcept nogil:
    """Share out a worker's scratch, and return its size."""
    cdef Py_ssize_t features = tally.layout.features
    cdef char* end = memory
    buffers[0] = <double*>take(&end, (features + 1) * TILE * sizeof(double))
    tile.values = <const double**>take(&end, features * sizeof(double*))
    tile.own = <double*>take(&end, (tally.layout.width + 2 * features) * sizeof(double))
    return end - memory


cdef void add_rows(
    Worker* worker, const Tally* tally, Tile* tile, double* buffers, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """The general way, through planes of terms."""
    cdef Py_ssize_t size = worker.task.size, count, at
    cdef bint is_large = tally.groups and tally.records * tally.layout.width > CACHED_TABLE, omit
    while start < stop:
        count = next_tile(stop - start, TILE)
        tile.groups = tally.groups + start if tally.groups else NULL
        tile.fetchable = stop - start - ROWS_AHEAD if is_large else 0
        if tally.values:
            worker.start, worker.count = start, count
            tile.weighted, tile.weights = True, tally.weights + start
            for at in range(tally.layout.sources):
                tile.values[at] = tally.values + at * size + start
        else:
            open_tile(worker, start, count)
            omit = compute_terms(worker, False) and tally.omit
            if worker.declined:
                return
            if worker.narrow:
                take_terms(worker, tile, omit, buffers, <float>0)
            else:
                take_terms(worker, tile, omit, buffers, <double>0)
        derive_features(tile, count, buffers)
        add_tile(tile, count)
        start += count


cdef Py_ssize_t add_plain_rows(
    Worker* worker, const Tile* tile, double* sums, bint omitting, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Go on for as long as `add_by_squares` does, and return the row at which that ended."""
    cdef Py_ssize_t count, longest = TILE  # Little is lost if the data does not suit.
    while stop - start >= LANES:
        count = next_tile(stop - start, longest)
        if not add_by_squares(worker, tile, sums, omitting, start, start + count):
            break
        start, longest = start + count, SPAN
    return start


cdef void tally_unit(Worker* worker, const void* sink, Py_ssize_t unit) noexcept nogil:
    cdef const Tally* tally = <const Tally*>sink
    cdef Py_ssize_t size = worker.task.size, first = unit * tally.records, pause
    cdef Py_ssize_t start = stripe_start(size, tally.units, unit), stop = stripe_start(size, tally.units, unit + 1)
    cdef double* buffers
    cdef Tile tile
    lay_out_tile(&tile, &buffers, worker.scratch, tally)
    tile.worker, tile.layout, tile.table = worker, &tally.layout, tally.tables + first * tally.layout.width
    tile.pending = tally.pending + first * pending_size(tally.layout.features) if tally.pends else NULL
    memset(tile.own, 0, tally.layout.width * sizeof(double))
    while start < stop and not worker.declined:
        pause = stop
        if tally.by_squares:
            start = add_plain_rows(worker, &tile, buffers, False, start, stop)
            if tally.omit and worker.task.column_count == 2:  # Then features that omit as many rows omit the same.
                start = add_plain_rows(worker, &tile, buffers, True, start, stop)
            pause = min(stop, start + RESPITE * TILE)
        add_rows(worker, tally, &tile, buffers, start, pause)
        start = pause


cdef void total_records(const Tally* tally, Py_ssize_t start, Py_ssize_t stop, double* out, double* own) noexcept nogil:
    """Merge these records of all stripes, in order, and what is pending for them. `own` is a record of zeros."""
    cdef const Layout* layout = &tally.layout
    cdef const Pending* pending
    cdef const double* other
    cdef Py_ssize_t width = layout.width, stripe, record
    memcpy(out + start * width, tally.tables + start * width, (stop - start) * width * sizeof(double))
    for stripe in range(tally.stripes):
        for record in range(start, stop):
            other = tally.tables + (stripe * tally.records + record) * width
            if stripe and (other[COUNT] or other[OMITTED]):
                merge_record(layout, out + record * width, other)
            if tally.pending:
                pending = <Pending*>(tally.pending + (stripe * tally.records + record) * pending_size(layout.features))
                if pending.count:
                    merge_pending(layout, out + record * width, pending, own)


@cython.final
@cython.auto_pickle(False)
cdef class Adder:
    """See `moments.Adder`."""

    cdef Tally tally
    cdef object layout, tables, pending  # What `tally` points into.
    cdef bint is_crowded

    def __cinit__(self, layout, cnp.ndarray tables, Py_ssize_t rows):
        cdef Tally* tally = &self.tally
        read_layout(&tally.layout, layout)
        self.layout, self.tables, tally.tables = layout, tables, <double*>address_in(tables)
        tally.stripes, tally.records = cnp.PyArray_DIM(tables, 0), cnp.PyArray_DIM(tables, 1)
        self.is_crowded = rows >= PENDING_ROWS * tally.stripes * tally.records

    def add_piece(self, piece, bint omit, groups):
        cdef PieceTask piece_task = PieceTask(piece, (0,))
        cdef Task* task = &piece_task.task
        cdef Tally* tally = &self.tally
        cdef bint plain = tally.layout.separate and not task.weighted
        cdef int at
        tally.omit, tally.values = omit, NULL
        tally.by_squares = plain and groups is None and not tally.layout.differences
        for at in range(task.feature_count):
            tally.by_squares &= task.features[at].recipe.squares[task.narrow] != NULL
        tally.pends = plain and groups is not None and self.is_crowded
        if tally.pends and not tally.pending:
            size = tally.stripes * tally.records * pending_size(tally.layout.features)
            self.pending = numpy.full(size, 0, numpy.uint8)  # An untouched page would fault on reading and on writing.
            tally.pending = <char*>address_in(self.pending)
        return self.add(task, groups)

    def add_values(self, const double[:, ::1] values, const double[::1] weights, groups):
        cdef Task task
        memset(&task, 0, sizeof(Task))
        task.size, task.work = weights.shape[0], values.shape[0] * weights.shape[0]
        self.tally.values, self.tally.weights = &values[0, 0], &weights[0]
        self.tally.by_squares = self.tally.pends = False
        self.add(&task, groups)

    cdef Py_ssize_t add(self, Task* task, groups) except -1:
        cdef Tally* tally = &self.tally
        cdef Tile tile
        cdef double* buffers
        tally.groups = NULL if groups is None else <int32_t*>address_in(groups)
        if tally.groups:
            task.work += <double>task.size * tally.layout.features * SCATTER_WORK
        tally.units = stripes_for(task)
        while tally.groups and task.size >= 2 * tally.units * GROUPED_UNIT:
            tally.units *= 2
        tally.units = min(tally.units, tally.stripes)
        return run(task, tally_unit, tally, tally.units, lay_out_tile(&tile, &buffers, <char*>&tile, tally))

    def total(self):
        cdef const Tally* tally = &self.tally
        cdef Py_ssize_t records = tally.records, width = tally.layout.width, part
        cdef int parts = get_num_threads() if tally.stripes * records * width >= THREADED_TOTAL else 1
        cdef cnp.ndarray table = cnp.PyArray_EMPTY(2, [records, width], cnp.NPY_DOUBLE, False)
        cdef cnp.ndarray room = cnp.PyArray_ZEROS(2, [parts, width + 16], cnp.NPY_DOUBLE, False)  # Cache lines apart.
        cdef double* out = <double*>cnp.PyArray_DATA(table)
        cdef double* own = <double*>cnp.PyArray_DATA(room)
        if parts == 1:
            total_records(tally, 0, records, out, own)
            return table
        for part in prange(parts, nogil=True, num_threads=parts, schedule="static"):
            total_records(tally, records * part // parts, records * (part + 1) // parts, out, own + part * (width + 16))
        return table
