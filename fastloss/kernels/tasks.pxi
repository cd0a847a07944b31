# A task is a piece of a job as C sees it. It is cut into units that depend on its shape alone, so that the number of
# threads changes no bit.

cdef enum:
    MOST_STRIPES = 128
    THREADED_WORK = 180000  # In elements of plain arithmetic. Below this, waking a thread costs more than it saves.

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
    bint by_bytes  # Nor would any, but for labels of one byte.


cdef inline bint suits_bytes(const Task* task, const Feature* feature) noexcept:
    cdef const Column* truth = task.columns + feature.truth
    cdef const Column* prediction = task.columns + feature.prediction
    return (
        truth.values.itemsize == 1 and truth.values.readable and truth.values.ndim == 1 and not truth.has_missing
        and is_one_line(&prediction.values, task.narrow) and not prediction.has_missing
        and feature.recipe.bytes[task.narrow] != NULL
    )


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
        task.work += <double>task.size * max(1, width) * feature.recipe.cost
    for at in range(task.column_count + task.weighted):
        column = task.columns + at
        task.in_place &= is_one_line(&column.values, task.narrow) and not column.has_missing
    task.by_bytes = task.feature_count == 1 and not task.weighted and suits_bytes(task, task.features)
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
