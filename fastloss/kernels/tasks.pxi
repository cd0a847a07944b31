# A task is a piece of a job as C sees it. It is cut into units that depend on its shape alone, so that the number of
# threads changes no bit, and each thread is a worker with buffers of its own.

from fastloss.backends.interface import Declined
from fastloss.backends.threads import get_num_threads

cdef enum:
    BUFFER = 8 * ROOM  # Bytes.
    SPAN = 16 * TILE  # A tile may be this long if it needs no buffer.
    SHORT_ROW = 128  # The widest rows that are computed side by side.
    ROW_BUFFER = 8 * LANES * SHORT_ROW + 320  # Bytes. The odd size keeps the buffers off each other's cache sets.
    MOST_STRIPES = 128
    MOST_SCRATCH = 12 << 20  # Bytes for all workers together.
    THREADED_WORK = 80000  # In elements of plain arithmetic. Below this, waking a thread costs more than it saves.
    UNLOCKED_WORK = 16000  # Below this the GIL is kept, as getting it back may take longer than the work.

cdef struct Column:
    Stream values
    Stream missing
    bint has_missing
    Py_ssize_t width  # Of its rows, or 0 if it has one number for each element of the loss array.

cdef struct Feature:
    Recipe recipe
    int truth
    int prediction

cdef struct Task:
    Py_ssize_t size  # Elements of the loss array.
    Column* columns  # The weights, if there are any, follow the last.
    Feature* features
    int column_count
    int feature_count
    bint weighted
    bint narrow
    # Worked out by `settle`.
    int totals  # One for each feature, unless its kernel is joint.
    Py_ssize_t width  # Of the widest rows, or 0.
    double work
    bint in_place  # No column needs a buffer.

cdef struct Worker:
    const Task* task
    # The open tile. Past `count` it is padded with copies of its last element, which have no weight.
    Py_ssize_t start, count, padded
    bint narrow
    const void** loaded  # Each column's numbers, once they are asked for.
    # The cheapest way to compute each feature that still seems worth trying.
    uint8_t* routes
    uint8_t* rungs
    Py_ssize_t tiles
    bint flags_stale
    bint smooth  # The last tile needed no care.
    # What it has found.
    bint declined
    Py_ssize_t omitted
    double seconds  # Spent on its units, if there are several threads.
    # Memory.
    char* column_buffers
    char* planes  # A buffer for each feature's terms, then the weights' and the omissions'.
    char* spare
    char* row_fields
    char* row_buffers
    char* scratch  # For the sink.

ctypedef void (*Work)(Worker*, const void* sink, Py_ssize_t unit) noexcept nogil

cdef enum RowBuffer:
    TRUTH_ROWS
    PREDICTION_ROWS
    FLAT_ROWS
    STRIP_ROWS
    FIRST_OUTPUT_ROWS
    SECOND_OUTPUT_ROWS
    ROW_BUFFERS


cdef void settle(Task* task) noexcept:
    cdef Feature* feature
    cdef const Column* column
    cdef Py_ssize_t width
    cdef int at
    task.totals, task.width, task.work, task.in_place = 0, 0, 0, True
    for at in range(task.feature_count):
        feature = task.features + at
        width = task.columns[feature.prediction].width
        set_constant(&feature.recipe, ROW_WIDTH, width)
        task.totals += feature.recipe.totals
        task.width = max(task.width, width)
        task.narrow &= feature.recipe.can_narrow
        task.work += <double>task.size * max(1, width) * (1 if feature.recipe.cheap else 4)
    for at in range(task.column_count + task.weighted):
        column = task.columns + at
        task.in_place &= is_one_line(&column.values, task.narrow) and not column.has_missing
    task.work *= (1 if task.narrow else 2) * (1 if task.in_place else 2)


@cython.final
cdef class PieceTask:
    """The task for a piece, walked with its axes in the order given. It keeps the piece's arrays alive."""

    cdef Task task
    cdef tuple shape
    cdef int order[MOST_AXES]
    cdef list arrays

    def __cinit__(self, piece, order):
        cdef Task* task = &self.task
        cdef int at
        blocks = list(piece.blocks) if piece.weights is None else [*piece.blocks, piece.weights]
        self.shape, self.arrays = tuple(piece.shape), []
        task.size, task.narrow, task.weighted = 1, piece.narrow, piece.weights is not None
        task.column_count, task.feature_count = len(piece.blocks), len(piece.features)
        task.columns = <Column*>malloc(len(blocks) * sizeof(Column))
        task.features = <Feature*>malloc(task.feature_count * sizeof(Feature))
        if not task.columns or not task.features:
            raise MemoryError
        for at, axis in enumerate(order):
            self.order[at] = axis
            task.size *= self.shape[axis]
        for at, block in enumerate(blocks):
            task.columns[at].width = self.open(&task.columns[at].values, block.values)
            task.columns[at].has_missing = block.missing is not None
            if block.missing is not None:
                self.open(&task.columns[at].missing, block.missing)
        for at, feature in enumerate(piece.features):
            task.features[at] = Feature(recipe_for(feature.kernel).recipe, feature.truth, feature.prediction)
        settle(task)

    def __dealloc__(self):
        free(self.task.columns)
        free(self.task.features)

    cdef Py_ssize_t open(self, Stream* stream, values) except -1:
        """Return the width of its rows."""
        cdef cnp.ndarray array = values if cnp.PyArray_Check(values) else cnp.PyArray_FROM_O(values)
        cdef int ndim = len(self.shape), axis
        cdef bint fits = ndim <= cnp.PyArray_NDIM(array) <= ndim + 1
        for axis in range(ndim):
            fits = fits and cnp.PyArray_DIM(array, axis) == self.shape[axis]
        if not fits:
            raise ValueError("the input changed while it was being read")
        self.arrays.append(array)
        open_stream(stream, array, self.order, ndim)
        return cnp.PyArray_DIM(array, ndim) if cnp.PyArray_NDIM(array) > ndim else 0


cdef Py_ssize_t stripes_for(const Task* task) noexcept nogil:
    """How many units to cut a task into: a power of two."""
    cdef Py_ssize_t elements = task.size * max(1, task.width), stripes = 1
    if task.work < THREADED_WORK:
        return 1
    while stripes < MOST_STRIPES and (stripes == 1 or elements >= stripes * (16384 if stripes < 8 else 131072)):
        stripes *= 2
    return stripes


cdef inline Py_ssize_t stripe_start(Py_ssize_t size, Py_ssize_t stripes, Py_ssize_t stripe) noexcept nogil:
    """A multiple of LANES, unless that would leave the stripes uneven."""
    cdef Py_ssize_t start = size * stripe // stripes
    return start - start % LANES if stripe < stripes and size >= 8 * LANES * stripes else start


cdef inline char* take(char** memory, size_t size) noexcept nogil:
    memory[0] += (size + 63) // 64 * 64
    return memory[0] - (size + 63) // 64 * 64


cdef size_t lay_out(Worker* worker, char* memory, const Task* task, size_t scratch) noexcept nogil:
    """Share out a worker's memory, and return its size."""
    cdef char* end = memory
    worker.task, worker.declined, worker.omitted, worker.seconds = task, False, 0, 0
    take(&end, sizeof(Worker))
    worker.loaded = <const void**>take(&end, (task.column_count + 1) * sizeof(void*))
    worker.routes = <uint8_t*>take(&end, 2 * task.feature_count)
    worker.rungs = worker.routes + task.feature_count
    worker.column_buffers = take(&end, (task.column_count + 1) * BUFFER)
    worker.planes = take(&end, (task.feature_count + 2) * BUFFER)
    worker.spare = take(&end, BUFFER)
    worker.row_fields = take(&end, ROW_FIELDS * BAND * sizeof(double) if task.width else 0)
    worker.row_buffers = take(&end, <int>ROW_BUFFERS * ROW_BUFFER if task.width else 0)
    worker.scratch = take(&end, scratch)
    return end - memory


cdef inline void do_unit(Worker* worker, Work work, const void* sink, Py_ssize_t unit) noexcept nogil:
    """Nothing that an earlier unit left in the worker may change a result."""
    worker.tiles, worker.flags_stale, worker.smooth = 0, True, False
    if not worker.declined:
        work(worker, sink, unit)


cdef void do_units(Worker* worker, Work work, const void* sink, Py_ssize_t units) noexcept nogil:
    cdef Py_ssize_t unit
    for unit in range(units):
        do_unit(worker, work, sink, unit)


cdef void do_timed_unit(Worker* worker, Work work, const void* sink, Py_ssize_t unit) noexcept nogil:
    worker.seconds -= omp_get_wtime()
    do_unit(worker, work, sink, unit)
    worker.seconds += omp_get_wtime()


# Where other processes hold the cores, a call waits whole time slices for its slowest thread, and one thread alone is
# many times faster. So once threads have lost more time than they have saved, short calls run alone for a while.
cdef double seconds_lost = 0
cdef double alone_until = 0
cdef double alone_below = 0  # Work.


cdef void keep_account(const Task* task, double started, double busy) noexcept:
    """Of a threaded call. One stall alone, as when the threads start, has no effect."""
    global seconds_lost, alone_until, alone_below
    cdef double now = omp_get_wtime(), lost = now - started - busy
    seconds_lost = max(0, seconds_lost + min(lost, 0.004))
    if seconds_lost > 0.01:
        seconds_lost, alone_until = 0.008, now + min(30 * lost, 0.2)
        alone_below = task.work * max(1, min(lost, 0.01) / busy)


cdef Py_ssize_t run(const Task* task, Work work, const void* sink, Py_ssize_t units, size_t scratch) except -1:
    """Do all the units, and return the count that the workers omitted. `scratch` is the bytes that each one needs."""
    cdef Worker layout
    cdef Worker* worker
    cdef size_t size = lay_out(&layout, <char*>&layout, task, scratch)
    cdef int threads = 1, at
    cdef Py_ssize_t unit, omitted = 0
    cdef bint declined = False
    cdef double started = omp_get_wtime() if units > 1 else 0, busy = 0
    if units > 1 and (started >= alone_until or task.work > alone_below):
        threads = <int>max(1, min(<Py_ssize_t>get_num_threads(), units, <Py_ssize_t>(MOST_SCRATCH // size)))
    cdef char* memory = <char*>malloc(threads * size + 64)
    if not memory:
        raise MemoryError
    cdef char* aligned = memory + (-<size_t>memory & 63)
    for at in range(threads):
        worker = <Worker*>(aligned + at * size)
        lay_out(worker, <char*>worker, task, scratch)
    if threads > 1:
        for unit in prange(units, nogil=True, num_threads=threads, schedule="static"):
            do_timed_unit(<Worker*>(aligned + threadid() * size), work, sink, unit)
    elif task.work < UNLOCKED_WORK:
        do_units(<Worker*>aligned, work, sink, units)
    else:
        with nogil:
            do_units(<Worker*>aligned, work, sink, units)
    for at in range(threads):
        worker = <Worker*>(aligned + at * size)
        declined |= worker.declined
        omitted += worker.omitted
        busy += worker.seconds
    if busy:
        keep_account(task, started, busy)
    free(memory)
    if declined:
        raise Declined
    return omitted


cdef inline Py_ssize_t next_tile(Py_ssize_t remaining, Py_ssize_t longest) noexcept nogil:
    """Its length. Only a last few elements have to be copied and padded."""
    return min(longest, remaining - remaining % LANES if remaining > LANES else remaining)


cdef inline void open_tile(Worker* worker, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef int at
    worker.start, worker.count, worker.padded = start, count, (count + LANES - 1) // LANES * LANES
    set_precision(worker, worker.task.narrow and not worker.task.width)
    if worker.tiles % 128 == 0:  # The data may have turned ordinary again.
        for at in range(2 * worker.task.feature_count):
            worker.routes[at] = 0
    worker.tiles += 1


cdef inline void set_precision(Worker* worker, bint narrow) noexcept nogil:
    cdef int at
    for at in range(worker.task.column_count + 1):
        worker.loaded[at] = NULL
    if narrow and worker.flags_stale:
        left_range()
    worker.narrow, worker.flags_stale = narrow, not narrow


cdef const real* load(Worker* worker, const Column* column, Py_ssize_t start, Py_ssize_t count, real* buffer) noexcept nogil:
    """A column's numbers, with NaN for the missing ones: in place if they can be, and otherwise in `buffer`."""
    cdef const real* values = buffer
    cdef const char* raw
    cdef Py_ssize_t done = 0, part, i
    if holds(&column.values, sizeof(real)):
        values = <const real*>native_numbers(&column.values, start, count, <char*>buffer)
        if not column.has_missing:
            return values
    while done < count:
        part = min(<Py_ssize_t>ROOM, count - done)
        if not holds(&column.values, sizeof(real)):
            raw = native_numbers(&column.values, start + done, part, worker.spare)
            worker.declined |= not convert_any(&column.values, raw, buffer + done, part)
        if column.has_missing:
            raw = native_numbers(&column.missing, start + done, part, worker.spare)
            for i in range(part):
                buffer[done + i] = where(raw[i] != 0, <real>NAN, values[done + i])
        done += part
    return buffer


cdef inline const real* tile_column(Worker* worker, int at, real precision) noexcept nogil:
    """The open tile of a column that has no rows. The column after the last is that of the weights."""
    cdef const Task* task = worker.task
    cdef real* buffer = <real*>(worker.column_buffers + at * BUFFER)
    cdef const real* values = <const real*>worker.loaded[at]
    cdef Py_ssize_t i
    if values:
        return values
    if at == task.column_count and not task.weighted:
        return (<real*>NARROW_ONES if real is float else <real*>WIDE_ONES) + (
            TILE - worker.count if worker.count < worker.padded else 0
        )
    values = load(worker, task.columns + at, worker.start, worker.count, buffer)
    if worker.count < worker.padded:
        if values != buffer:
            memcpy(buffer, values, worker.count * sizeof(real))
        precision = 0 if at == task.column_count else buffer[worker.count - 1]
        for i in range(worker.count, worker.padded):
            buffer[i] = precision
        values = buffer
    worker.loaded[at] = values
    return values


cdef inline const real* tile_weights(Worker* worker, real precision) noexcept nogil:
    return tile_column(worker, worker.task.column_count, precision)


cdef inline real* plane(const Worker* worker, int at, real precision) noexcept nogil:
    return <real*>(worker.planes + at * BUFFER)
