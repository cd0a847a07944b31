# The loop that gives an evaluator a cheap loss's mean and spread at once. It is stamped like `sweep`.

cdef inline Sums sweep_squares(
    void (*formula)(real, real, const real*, const real*, real*) noexcept nogil,
    const Operands* operands, Mode mode, Check truth_check, Check prediction_check,
) noexcept nogil:
    """The sum of the unweighted terms. That of their squares goes to `operands.state`."""
    cdef const real* truth = <const real*>operands.truth
    cdef const real* prediction = <const real*>operands.prediction
    cdef real c[MOST_CONSTANTS]
    cdef real result[4]
    cdef real[LANES] total, squares, omitted, faults
    cdef double[LANES] wide_total, wide_squares
    cdef real y = 0, p, term
    cdef bint omitting = mode == OMITTING, absent
    cdef Py_ssize_t start = 0, stop, count = operands.count, j
    copy_constants(operands, c)
    for j in range(LANES):
        wide_total[j] = wide_squares[j] = omitted[j] = faults[j] = 0
    while start < count:
        stop = min(count, start + run_length(y))
        for j in range(LANES):
            total[j] = squares[j] = 0
        while start < stop:
            for j in range(LANES):
                y, p = truth[start + j], prediction[start + j]
                formula(y, p, c, NULL, result)
                faults[j] = or_bits(faults[j], pair_fault(y, p, c, truth_check, prediction_check, omitting))
                absent = omitting and (y != y) | (p != p)
                term = where(absent, <real>0, result[0])
                total[j] += term
                squares[j] = mul_add(term, term, squares[j])
                if omitting:
                    omitted[j] += where(absent, <real>1, <real>0)
            start += LANES
        for j in range(LANES):
            wide_total[j] += total[j]
            wide_squares[j] += squares[j]
    operands.state[0] = sum_of_lanes(wide_squares)
    return summary(wide_total, wide_total, omitted, faults, count, mode)
