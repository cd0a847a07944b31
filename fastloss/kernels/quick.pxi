# The short way from NumPy arrays to a result, which spares a call the microseconds of a job in Python.
# It gives None for anything that is not plain and well, and the general way then finds the result or the error.

from fastloss.backends.interface import LEAST_SQUARE

cdef double least_square = LEAST_SQUARE

cdef enum:
    PIECE = 1 << 26  # The most elements in one call, so that Ctrl-C never waits long.
    MOST_KERNELS = 3

LIMIT = PIECE


@cython.final
cdef class QuickPlan:
    """What the short way needs of a plan."""

    cdef Recipe recipes[MOST_KERNELS]
    cdef Recipe derivatives
    cdef int count
    cdef Loop finish
    cdef bint unlabelled, differentiable, centred, takes_labels, takes_indices, takes_rows

    def __cinit__(self, plan):
        definition = plan.definition
        for kernel in [definition.joint] if definition.joint else plan.kernels:
            self.recipes[self.count] = recipe_for(kernel).recipe
            self.count += 1
        self.unlabelled, self.centred = plan.unlabelled, definition.centred
        self.takes_labels = definition.truth == "labels"
        self.takes_indices, self.takes_rows = "indices" in definition.truth, "rows" in definition.truth
        if definition.finish:
            self.finish = address_of(score_loop(definition.finish), False)
        if plan.derivatives:
            self.derivatives, self.differentiable = recipe_for(plan.derivatives).recipe, True


cdef dict quick_plans = {}


cdef QuickPlan quick_plan(plan):
    found = quick_plans.get(plan)
    if found is None:
        if len(quick_plans) >= MOST_RECIPES:
            quick_plans.clear()
        found = quick_plans[plan] = QuickPlan(plan)
    return <QuickPlan>found


cdef struct QuickTask:
    Task task
    Column columns[3]
    Feature features[MOST_KERNELS]
    int ndim  # Of the loss array.
    int walk[MOST_AXES]
    bint fortran


cdef inline bint is_plain(values, cnp.ndarray like, int ndim) noexcept:
    """Whether it is an array of real numbers whose shape is the first `ndim` axes of `like`."""
    if not cnp.PyArray_CheckExact(values) or cnp.PyArray_NDIM(values) != ndim:
        return False
    if memcmp(cnp.PyArray_DIMS(values), cnp.PyArray_DIMS(like), ndim * sizeof(cnp.npy_intp)) if ndim > 1 else (
        ndim and cnp.PyArray_DIM(values, 0) != cnp.PyArray_DIM(like, 0)
    ):
        return False
    return cnp.PyArray_TYPE(values) <= cnp.NPY_DOUBLE or cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT16


cdef inline bint accepts(QuickTask* quick, QuickPlan plan, y, p, w) noexcept:
    """Whether the arguments are plain. If so, `quick.walk` has the axes of the loss array in the order of memory."""
    if not plan.unlabelled or not cnp.PyArray_CheckExact(p) or not 0 < cnp.PyArray_SIZE(p) <= PIECE:
        return False
    cdef int ndim = cnp.PyArray_NDIM(p), at
    cdef bint by_row = plan.recipes[0].by_row
    quick.ndim, quick.fortran = ndim - by_row, ndim > 1 and not cnp.PyArray_IS_C_CONTIGUOUS(p)
    if quick.ndim < 1 or quick.fortran and (by_row and ndim > 2 or not cnp.PyArray_IS_F_CONTIGUOUS(p)):
        return False
    for at in range(quick.ndim):
        quick.walk[at] = quick.ndim - 1 - at if quick.fortran else at
    return is_plain(p, p, ndim) and (w is None or is_plain(w, p, quick.ndim)) and (
        plan.takes_indices and is_plain(y, p, quick.ndim) or plan.takes_rows == by_row and is_plain(y, p, ndim)
    )


cdef inline void open_column(QuickTask* quick, int at, cnp.ndarray array) noexcept:
    cdef Column* column = quick.columns + at
    open_stream(&column.values, array, quick.walk, quick.ndim)
    column.has_missing = False
    column.width = cnp.PyArray_DIM(array, quick.ndim) if cnp.PyArray_NDIM(array) > quick.ndim else 0


cdef inline bint fits_float32(const Stream* stream) noexcept:
    return stream.itemsize <= (4 if stream.kind == c'f' else 2)


cdef void open_task(QuickTask* quick, QuickPlan plan, const Recipe* recipes, int count, y, p, w) noexcept:
    """The caller settles it. Precision follows `inputs.pairing.precision`."""
    cdef Task* task = &quick.task
    cdef const Column* truth = quick.columns
    cdef const Column* prediction = quick.columns + 1
    cdef int at
    task.columns, task.column_count, task.weighted = quick.columns, 2, w is not None
    task.features, task.feature_count = quick.features, count
    open_column(quick, 0, <cnp.ndarray>y)
    open_column(quick, 1, <cnp.ndarray>p)
    if task.weighted:
        open_column(quick, 2, <cnp.ndarray>w)
    for at in range(count):
        quick.features[at].recipe, quick.features[at].truth, quick.features[at].prediction = recipes[at], 0, 1
    task.size = cnp.PyArray_SIZE(p) // max(1, prediction.width)
    task.narrow = prediction.values.kind == c'f' and fits_float32(&prediction.values) and (
        fits_float32(&truth.values) or truth.width < prediction.width or plan.takes_labels and truth.values.kind != c'f'
    )


cdef void total_unit(Worker* worker, const void* sums, Py_ssize_t unit) noexcept nogil:
    total_run(worker, 0, worker.task.size, <double*>sums, 1)


cdef bint find_means(const Task* task, bint mean, bint omit, double* sums) except -1:
    """Of all the elements. Return whether they are in range."""
    cdef Reduction shape
    cdef int at
    shape.outer, shape.reduced, shape.inner, shape.sums = 1, task.size, 1, sums
    if stripes_for(task) == 1:
        run(task, total_unit, sums, 1, totals_scratch(task))
    else:
        reduce_task(task, shape)
    if sums[task.totals + 1] and not omit or not 1e-100 < sums[task.totals] < INFINITY:
        return False
    for at in range(task.totals):
        sums[at] /= sums[task.totals] if mean else 1
        if not is_finite(sums[at]):
            return False
    return True


cdef bint find_variance(Task* task, bint omit, double* means) except -1:
    """The means of a centred score, whose second becomes the variance of the truth. See `engine.reductions`."""
    cdef double first[8]
    cdef char spare[8 * 8]
    cdef Py_ssize_t count = min(8, task.size)
    cdef const Stream* truth = &task.columns.values
    convert_any(truth, native_numbers(truth, 0, count, spare), first, count)
    cdef double centre = sum_of(first, count) / count
    for _ in range(2):
        centre = (<float>centre if task.narrow else centre) if is_finite(centre) else 0
        set_constant(&task.features.recipe, CENTRE_CONSTANT, centre)
        if not find_means(task, True, omit, means):
            return False
        if means[2] * means[2] <= 0.6 * means[1]:
            means[1] -= means[2] * means[2]
            return means[1] > least_square
        centre += means[2]
    return False


cdef int CENTRE_CONSTANT = ROW_WIDTH + CONSTANTS.index("centre")


cdef double score_of(QuickPlan plan, const double* means) noexcept:
    """As the one row of a band."""
    cdef double rows[ROW_FIELDS * BAND]
    cdef Operands operands
    cdef int at, j
    operands.count, operands.rows, operands.constants = LANES, rows, plan.recipes[0].constants
    for j in range(LANES):
        rows[FLAW * BAND + j] = 0
        for at in range(MOST_KERNELS):
            rows[(FIRST_SUM + at) * BAND + j] = means[at]
    plan.finish(&operands)
    return rows[VALUE * BAND]


cdef total(QuickTask* quick, QuickPlan plan, bint mean, bint omit, bint propagates):
    cdef double sums[MOST_KERNELS + 2]
    if not (find_variance(&quick.task, omit, sums) if plan.centred else find_means(&quick.task, mean, omit, sums)):
        return None
    if propagates and sums[quick.task.totals + 1]:
        return NAN
    if not plan.finish:
        return sums[0]
    return score_of(plan, sums) if sums[0] > least_square else None  # A score may be in range, and its squares not.


def quick_reduce(plan, y_true, y_pred, sample_weight, axis, bint mean, nan_policy, /):
    """See `Backend.quick_reduce`."""
    cdef QuickPlan own = quick_plan(plan)
    cdef QuickTask quick
    cdef Reduction shape
    cdef cnp.npy_intp lengths[MOST_AXES]
    cdef int at, reduced = 0
    cdef bint omit = nan_policy != "raise", propagates = omit and nan_policy != "omit"
    if not accepts(&quick, own, y_true, y_pred, sample_weight):
        return None
    if axis is None:
        if own.centred and quick.ndim > 1:
            return None
    elif type(axis) is int and quick.ndim > 1 and -quick.ndim <= axis < quick.ndim and not own.finish:
        reduced = axis % quick.ndim
        arrange(&shape, quick.walk, cnp.PyArray_DIMS(y_pred), quick.ndim, <uint64_t>1 << reduced)
    else:
        return None
    open_task(&quick, own, own.recipes, own.count, y_true, y_pred, sample_weight)
    settle(&quick.task)
    try:
        if axis is None:
            return total(&quick, own, mean, omit, propagates)
        for at in range(quick.ndim - 1):
            lengths[at] = cnp.PyArray_DIM(y_pred, at + (at >= reduced))
        result = cnp.PyArray_EMPTY(quick.ndim - 1, lengths, cnp.NPY_DOUBLE, quick.fortran)
        shape.sums, shape.values, shape.mean = NULL, <double*>cnp.PyArray_DATA(result), mean
        shape.propagates = propagates
        return None if reduce_task(&quick.task, shape) and not omit else result
    except Declined:
        return None


cdef inline bint may_overlap(cnp.ndarray output, values) noexcept:
    """The output is contiguous."""
    if values is None:
        return False
    cdef char* low = <char*>cnp.PyArray_DATA(values)
    cdef char* high = low + cnp.PyArray_ITEMSIZE(values)
    cdef char* start = <char*>cnp.PyArray_DATA(output)
    cdef Py_ssize_t reach
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(values)):
        reach = cnp.PyArray_STRIDE(values, axis) * (cnp.PyArray_DIM(values, axis) - 1)
        low, high = low + min(0, reach), high + max(0, reach)
    return start < high and low < start + cnp.PyArray_NBYTES(output)


def quick_write(plan, y_true, y_pred, sample_weight, outs, bint derivatives, bint omit, /):
    """See `Backend.quick_write`."""
    cdef QuickPlan own = quick_plan(plan)
    cdef QuickTask quick
    cdef Outputs sink
    if not accepts(&quick, own, y_true, y_pred, sample_weight) or derivatives and not own.differentiable:
        return None
    open_task(&quick, own, &own.derivatives if derivatives else own.recipes, 1, y_true, y_pred, sample_weight)
    if not quick.task.narrow and fits_float32(&quick.columns[1].values):  # The dtype of the result takes more thought.
        return None
    cdef int ndim = cnp.PyArray_NDIM(y_pred) if derivatives else quick.ndim
    cdef int dtype = cnp.NPY_FLOAT if quick.task.narrow else cnp.NPY_DOUBLE
    cdef list results = []
    for out in outs:
        if out is None:
            out = cnp.PyArray_EMPTY(ndim, cnp.PyArray_DIMS(y_pred), dtype, quick.fortran)
        elif not is_plain(out, y_pred, ndim) or cnp.PyArray_TYPE(out) != dtype or not cnp.PyArray_ISCARRAY(out):
            return None
        elif may_overlap(out, y_true) or may_overlap(out, y_pred) or may_overlap(out, sample_weight):
            return None
        elif results and may_overlap(out, results[0]):
            return None
        open_stream(sink.streams + len(results), out, quick.walk, quick.ndim)
        results.append(out)
    settle(&quick.task)
    sink.count = len(results)
    try:
        return None if write_task(&quick.task, &sink) and not omit else results
    except Declined:
        return None
