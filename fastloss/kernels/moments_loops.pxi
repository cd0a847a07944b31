# The loop that gives an evaluator a cheap loss's mean and spread at once. It is stamped like `sweep`.

cdef struct Squares:  # What `operands.state` points to. Its lanes last for several tiles, since summing them stalls.
    double total[LANES]
    double squares[LANES]
    double omitted[LANES]
    Py_ssize_t pace  # The bytes of `operands.coming` to ask for with each block. Several loops may share that work.
    Loop loop
    Operands operands


cdef inline Sums sweep_squares(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check truth_check, Check prediction_check,
) noexcept nogil:
    """Adds the unweighted terms and their squares to `operands.state`, and returns nothing of use."""
    cdef Squares* state = <Squares*>operands.state
    cdef size_t truth_ahead = <size_t>operands.coming[0], prediction_ahead = <size_t>operands.coming[1]
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef const real* c = <const real*>operands.constants
    cdef real result[4]
    cdef real[LANES] total, squares, omitted, faults
    cdef real y = 0, p, term
    cdef bint omitting = mode == OMITTING, absent
    cdef Py_ssize_t start = 0, stop, count = operands.count, pace = state.pace, j
    for j in range(LANES):
        omitted[j] = faults[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            total[j] = squares[j] = 0
        while start < stop:
            for j in range(LANES * <Py_ssize_t>sizeof(real) // 64):
                if 64 * j >= pace:
                    break
                fetch_early(<const char*>(truth_ahead + 64 * j))
                fetch_early(<const char*>(prediction_ahead + 64 * j))
            truth_ahead += pace
            prediction_ahead += pace
            for j in range(LANES):
                y, p = truth[start + j], prediction[start + j]
                formula(y, p, c, NULL, result)
                faults[j] = or_bits(faults[j], pair_fault(y, p, c, truth_check, prediction_check, omitting))
                absent = omitting and isunordered(y, p)
                term = where(absent, <real>0, result[0])
                total[j] += term
                squares[j] = mul_add(term, term, squares[j])
                if omitting:
                    omitted[j] += where(absent, <real>1, <real>0)
            start += LANES
        for j in range(LANES):
            state.total[j] += total[j] + poison(faults[j])
            state.squares[j] += squares[j]
    for j in range(LANES if omitting else 0):
        state.omitted[j] += omitted[j]
    return Sums(0, 0, 0)
