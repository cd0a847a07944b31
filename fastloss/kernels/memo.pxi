# Spares a small call the hashing of its parameters, which takes as long as a thousand elements.

cdef inline bint are_identical(tuple these, tuple those):
    cdef Py_ssize_t at
    if len(these) != len(those):
        return False
    for at in range(len(these)):
        if these[at] is not those[at]:
            return False
    return True


def remembering(function):
    """See `Backend.remembering`."""
    cdef dict latest = {}

    def remembered(*arguments):
        cdef tuple entry = latest.get(arguments[0])
        if entry is not None and are_identical(<tuple>entry[0], arguments):
            return entry[1]
        result = function(*arguments)
        for argument in arguments[1:]:
            if argument is not None and type(argument) not in (bool, int, float, str):  # Others may change.
                return result
        latest[arguments[0]] = arguments, result
        return result

    return remembered
