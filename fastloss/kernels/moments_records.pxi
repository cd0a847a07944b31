# The records of moments that an evaluator keeps, and how they merge. backends/moments_table.py explains a record.

cdef enum:
    COUNT = 0
    OMITTED = 1
    WEIGHT = 2  # Each sum is followed by its rounding error.
    SQUARES = 4
    FIRST_FEATURE = 5
    CENTRE = 2  # From the start of a feature.

cdef struct Layout:
    Py_ssize_t sources
    Py_ssize_t features
    Py_ssize_t differences
    Py_ssize_t pairs
    Py_ssize_t first_pair
    Py_ssize_t width
    bint centred
    bint separate  # Pair i is feature i with itself, and there are no others.
    const int32_t* operands  # Two features for each difference.
    const int32_t* factors  # Two features for each pair.


cdef int read_layout(Layout* own, layout) except -1:
    """`own` will point into `layout`."""
    cdef bytes kept = layout.packed
    cdef const int32_t* packed = <const int32_t*><const char*>kept
    own.sources, own.centred, own.differences, own.pairs = packed[0], packed[1], packed[2], packed[3]
    own.features = own.sources + own.centred + own.differences
    own.first_pair = FIRST_FEATURE + 3 * own.features
    own.width = own.first_pair + own.pairs + own.centred
    own.separate = own.pairs == own.features
    own.operands, own.factors = packed + 4, packed + 4 + 2 * own.differences
    return 0


cdef inline Py_ssize_t total_at(Py_ssize_t feature) noexcept nogil:
    return FIRST_FEATURE + 3 * feature


cdef inline Py_ssize_t centre_at(Py_ssize_t feature) noexcept nogil:
    return total_at(feature) + CENTRE


cdef inline double share_of(double part, double whole) noexcept nogil:
    return part / whole if whole != 0 else 0


cdef void merge_record(const Layout* layout, double* record, const double* other) noexcept nogil:
    """Chan's update."""
    cdef double squares = record[SQUARES] + other[SQUARES]
    cdef double pull = share_of(other[SQUARES], squares), spread = record[SQUARES] * pull
    cdef Py_ssize_t i, a, b
    for i in range(layout.pairs):
        a, b = centre_at(layout.factors[2 * i]), centre_at(layout.factors[2 * i + 1])
        record[layout.first_pair + i] += (
            other[layout.first_pair + i] + spread * (other[a] - record[a]) * (other[b] - record[b])
        )
    for i in range(layout.features):
        a = total_at(i)
        add_exactly(record + a, other[a])
        record[a + 1] += other[a + 1]
        record[a + CENTRE] += pull * (other[a + CENTRE] - record[a + CENTRE])
    add_exactly(record + WEIGHT, other[WEIGHT])
    record[WEIGHT + 1] += other[WEIGHT + 1]
    record[SQUARES] = squares
    record[COUNT] += other[COUNT]
    record[OMITTED] += other[OMITTED]


def merge(layout, table, other):
    """See `Sink.merge`."""
    cdef Layout own
    read_layout(&own, layout)
    cdef double* records = <double*>address_in(table)
    cdef const double* others = <double*>address_in(other)
    cdef Py_ssize_t record
    for record in range(min(len(table), len(other))):
        merge_record(&own, records + record * own.width, others + record * own.width)
