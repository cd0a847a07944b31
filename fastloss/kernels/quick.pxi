# The short way from NumPy arrays to a mean or a sum, for calls whose own work takes less than a microsecond.
# It gives None for anything that is not plain and well, and the general way then finds the result or the error.

cdef enum:
    PIECE = 1 << 26  # The most elements in one call, so that Ctrl-C never waits long.

LIMIT = PIECE


@cython.final
cdef class Shortcut:
    """What `quick_total` needs of a plan."""

    cdef Recipe recipe
    cdef object finish
    cdef bint plain, takes_labels, takes_indices, takes_rows

    def __cinit__(self, plan):
        truth = plan.definition.truth
        self.recipe, self.finish, self.plain = recipe_for(plan.kernels[0]).recipe, plan.definition.finish, plan.plain
        self.takes_labels, self.takes_indices, self.takes_rows = truth == "labels", "indices" in truth, "rows" in truth


cdef dict shortcuts = {}


cdef inline bint open_plain(Column* column, values, cnp.ndarray like, int ndim) noexcept:
    """Open an array of real numbers whose shape is the first `ndim` axes of `like`."""
    cdef int axis
    if not cnp.PyArray_CheckExact(values) or cnp.PyArray_NDIM(values) != ndim:
        return False
    for axis in range(ndim):
        if cnp.PyArray_DIM(values, axis) != cnp.PyArray_DIM(like, axis):
            return False
    open_stream(&column.values, values, NULL, 0)
    column.has_missing, column.width = False, 0
    return cnp.PyArray_TYPE(values) <= cnp.NPY_DOUBLE or cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT16


cdef inline bint fits_float32(const Stream* stream) noexcept:
    return stream.itemsize <= (4 if stream.kind == c'f' else 2)


def quick_total(plan, y_true, y_pred, sample_weight, bint mean, bint omit, /):
    """See `Backend.quick_total`."""
    cdef Shortcut shortcut = <Shortcut>shortcuts.get(plan)
    if shortcut is None:
        if len(shortcuts) >= MOST_RECIPES:
            shortcuts.clear()
        shortcut = shortcuts[plan] = Shortcut(plan)
    if not shortcut.plain or not cnp.PyArray_CheckExact(y_pred):
        return None

    cdef Column columns[3]
    cdef Feature feature = Feature(shortcut.recipe, 0, 1)
    cdef int ndim = cnp.PyArray_NDIM(y_pred), loss_ndim = ndim - feature.recipe.by_row
    cdef Task task
    task.size, task.columns, task.features = cnp.PyArray_SIZE(y_pred), columns, &feature
    task.column_count, task.feature_count, task.weighted = 2, 1, sample_weight is not None
    if not 0 < task.size <= PIECE or loss_ndim < 0 or not open_plain(columns + 1, y_pred, y_pred, ndim):
        return None
    cdef bint indexed = shortcut.takes_indices and open_plain(columns, y_true, y_pred, loss_ndim)
    if not indexed and not (shortcut.takes_rows == feature.recipe.by_row and open_plain(columns, y_true, y_pred, ndim)):
        return None
    if columns[1].values.ndim > 1 or task.weighted and not open_plain(columns + 2, sample_weight, y_pred, loss_ndim):
        return None
    if feature.recipe.by_row:
        columns[1].width = cnp.PyArray_DIM(y_pred, loss_ndim)
        columns[0].width = 0 if indexed else columns[1].width
        task.size //= columns[1].width
    task.narrow = columns[1].values.kind == c'f' and fits_float32(&columns[1].values) and (
        indexed or fits_float32(&columns[0].values) or shortcut.takes_labels and columns[0].values.kind != c'f'
    )
    settle(&task)

    cdef double sums[3]
    sums[0] = sums[1] = sums[2] = 0
    try:
        reduce_task(&task, task.size, 1, sums)
    except Declined:
        return None
    if sums[2] and not omit or not is_finite(sums[0]) or not 1e-100 < sums[1] < INFINITY:
        return None
    cdef double value = sums[0] / sums[1] if mean else sums[0]
    if shortcut.finish is None:
        return value
    return float(shortcut.finish(value)) if value < 700 else None
