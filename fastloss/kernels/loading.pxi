# A worker's open tile, and the way that a column's numbers get there.

cdef inline Py_ssize_t next_tile(Py_ssize_t remaining, Py_ssize_t longest) noexcept nogil:
    """Its length. Only a last few elements have to be copied and padded."""
    return min(longest, remaining - remaining % LANES if remaining > LANES else remaining)


cdef inline Py_ssize_t worth_risking(const Worker* worker, Py_ssize_t room) noexcept nogil:
    """A tile is long only after one that went well."""
    return min(room, worker.reach) if worker.smooth else TILE


cdef inline bint is_retried_in_parts(Worker* worker) noexcept nogil:
    """Of a tile that needs care. If it is a long one, later ones will be shorter, so that little is done twice."""
    worker.smooth = False
    if worker.count <= TILE:
        return False
    worker.reach = max(<Py_ssize_t>TILE, worker.reach // 8)
    return True


cdef inline void open_tile(Worker* worker, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef int at
    worker.start, worker.count, worker.padded = start, count, (count + LANES - 1) // LANES * LANES
    set_precision(worker, worker.task.narrow and not worker.task.width)
    if worker.tiles % RESTING_TILES == 0:  # The data may have turned ordinary again.
        for at in range(3 * worker.task.feature_count):
            worker.routes[at] = 0
    worker.tiles += 1


cdef inline void set_precision(Worker* worker, bint narrow) noexcept nogil:
    cdef int at
    for at in range(worker.task.column_count + 1):
        worker.loaded[at] = NULL
    if narrow and worker.flags_stale:
        left_range()
    worker.narrow, worker.flags_stale = narrow, not narrow


cdef const real* load_any(
    Worker* worker, const Column* column, Py_ssize_t start, Py_ssize_t count, real* buffer,
) noexcept nogil:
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


cdef inline const real* load(
    Worker* worker, const Column* column, Py_ssize_t start, Py_ssize_t count, real* buffer,
) noexcept nogil:
    """A column's numbers, with NaN for the missing ones: in place if they can be, and otherwise in `buffer`."""
    if is_one_line(&column.values, real is float) and not column.has_missing:
        return <const real*>column.values.data + start
    return load_any(worker, column, start, count, buffer)


cdef inline real* column_buffer(const Worker* worker, int at, real precision) noexcept nogil:
    return <real*>(worker.column_buffers + at * BUFFER)


cdef inline const real* tile_column(Worker* worker, int at, real precision) noexcept nogil:
    """The open tile of a column that has no rows. The column after the last is that of the weights."""
    cdef const Task* task = worker.task
    cdef real* buffer = column_buffer(worker, at, precision)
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
