# Lets the tests call the vector maths, which is otherwise inlined into the loops.

PROBED = """exp exp_product exp_difference expm1 log log1p log_shifted log_ratio quick_exp decay bare_expm1 bare_log
    bare_log_ratio bare_log1p log1p_of_fraction quick_power bare_inverse_sqrt rough_ratio bare_times_log_ratio
    quick_exp_multiple log_share log_rest""".split()


cdef list probed(real a, real b, real c, real d):
    return [
        exp(a), exp_product(a, b), exp_difference(a, b), expm1(a), log(a), log1p(a), log_shifted(a, b), log_ratio(a, b),
        quick_exp(a), decay(a), bare_expm1(a), bare_log(a), bare_log_ratio(a, b, c), bare_log1p(a),
        log1p_of_fraction(a), quick_power(a, b, c), bare_inverse_sqrt(a), rough_ratio(a, b),
        bare_times_log_ratio(a, b), quick_exp_multiple(a, b, c, d), log_share(a), log_rest(a),
    ]


def probe(str name, bint narrow, double a, double b=1, double c=1, double d=1):
    """One primitive's value. A vector's lanes round as these single numbers do."""
    return (probed(<float>a, <float>b, <float>c, <float>d) if narrow else probed(a, b, c, d))[PROBED.index(name)]
