# Runs the units of a task. Each thread is a worker, with buffers of its own.

from fastloss.backends.interface import Declined
from fastloss.backends.threads import get_num_threads

cdef enum:
    BUFFER = 8 * ROOM  # Bytes.
    SPAN = 64 * TILE  # A tile may be this long if it needs no buffer.
    RESTING_TILES = 128  # After so many, a cheap way that has failed is tried again.
    SHORT_ROW = 128  # The widest rows that are computed side by side.
    ROW_BUFFER = 8 * LANES * SHORT_ROW + 320  # Bytes. The odd size keeps the buffers off each other's cache sets.
    MOST_SCRATCH = 12 << 20  # Bytes for all workers together.
    KEPT_MEMORY = 1 << 20  # Bytes, between calls.
    UNLOCKED_WORK = 16000  # Below this the GIL is kept, as getting it back may take longer than the work.

cdef struct Worker:
    const Task* task
    # The open tile. Past `count` it is padded with copies of its last element, which have no weight.
    Py_ssize_t start, count, padded
    bint narrow
    const void** loaded  # Each column's numbers, once they are asked for.
    # The cheapest way to compute each feature that still seems worth trying.
    uint8_t* routes  # For float64, then for float32.
    uint8_t* rungs
    Py_ssize_t tiles
    bint omitting  # down.pxi has met missing values.
    Py_ssize_t resting_until  # The count of tiles before which down.pxi is not tried again.
    bint flags_stale
    bint smooth  # The last tile needed no care.
    Py_ssize_t reach  # The longest tile that is still worth the risk.
    # What it has found.
    bint declined
    Py_ssize_t omitted
    Py_ssize_t missing  # In the tile that was last screened.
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
    FIRST_OUTPUT_ROWS
    SECOND_OUTPUT_ROWS
    ROW_BUFFERS


cdef inline char* take(char** memory, size_t size) noexcept nogil:
    memory[0] += (size + 63) // 64 * 64
    return memory[0] - (size + 63) // 64 * 64


cdef size_t lay_out(Worker* worker, char* memory, const Task* task, size_t scratch) noexcept nogil:
    """Share out a worker's memory, and return its size."""
    cdef char* end = memory
    worker.task, worker.declined, worker.omitted, worker.seconds = task, False, 0, 0
    take(&end, sizeof(Worker))
    worker.loaded = <const void**>take(&end, (task.column_count + 1) * sizeof(void*))
    worker.routes = <uint8_t*>take(&end, 3 * task.feature_count)
    worker.rungs = worker.routes + 2 * task.feature_count
    worker.column_buffers = take(&end, (task.column_count + 1) * BUFFER)
    worker.planes = take(&end, (task.feature_count + 2) * BUFFER)
    worker.spare = take(&end, BUFFER)
    worker.row_fields = take(&end, ROW_FIELDS * BAND * sizeof(double) if task.width else 0)
    worker.row_buffers = take(&end, <int>ROW_BUFFERS * ROW_BUFFER if task.width else 0)
    worker.scratch = take(&end, scratch)
    return end - memory


cdef inline void do_unit(Worker* worker, Work work, const void* sink, Py_ssize_t unit) noexcept nogil:
    """Nothing that an earlier unit left in the worker may change a result."""
    worker.tiles, worker.resting_until, worker.reach = 0, 0, SPAN
    worker.flags_stale, worker.smooth, worker.omitting = True, False, False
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


cdef char* idle_memory = NULL  # A small call would feel malloc. The GIL guards it.


cdef char* borrow(size_t size) except NULL:
    global idle_memory
    cdef char* memory = idle_memory if size <= KEPT_MEMORY else NULL
    if memory:
        idle_memory = NULL
    else:
        memory = <char*>malloc(max(size, <size_t>KEPT_MEMORY))
    if not memory:
        raise MemoryError
    return memory


cdef void give_back(char* memory, size_t size) noexcept:
    global idle_memory
    if idle_memory or size > KEPT_MEMORY:
        free(memory)
    else:
        idle_memory = memory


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
    cdef char* memory = borrow(threads * size + 64)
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
    give_back(memory, threads * size + 64)
    if declined:
        raise Declined
    return omitted
