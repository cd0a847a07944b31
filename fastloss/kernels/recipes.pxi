# A kernel of the catalogue, as addresses of loops and arrays of constants. Index 0 is for float64 and 1 for float32.

from fastloss.kernels.loops import ROUTES, STAGES, cost_of, loops_of, score_loop

cdef enum Route:  # The ways to total a tile of elements, cheapest first. They match loops.ROUTES.
    BY_FOLD
    BY_OMITTING_FOLD
    BY_PLAIN_SUM
    BY_OMITTING_SUM
    BY_WEIGHTED_SUM
    BY_WEIGHTED_OMITTING_SUM
    BY_FULL_FORMULA
    NO_ROUTE

cdef enum Stage:  # They match loops.STAGES.
    TERMS  # A row loss's finish.
    PEAKS
    SUMS
    SPREAD
    STAGE_COUNT

cdef enum:
    SHORTCUT = 0
    FORMULA = 1
    MOST_RECIPES = 1024

cdef struct Recipe:
    Loop routes[2][<int>NO_ROUTE]
    Loop stages[2][2][<int>STAGE_COUNT]  # By precision, then for the shortcut and the formula.
    Loop unweighted_terms[2][2]  # Of the shortcut, or else the formula. By precision, then for one output and two.
    Loop squares[2]
    Loop omitting_squares[2]
    Loop down[2][2]  # By precision, then plain and omitting.
    Loop bytes[2]
    double constants[MOST_CONSTANTS]
    float narrow_constants[MOST_CONSTANTS]
    int outputs, totals
    int cost  # Of an element, where plain arithmetic costs 1.
    bint can_narrow, by_row, labelled
    bint whole_truth, hard_labels, truth_sums_to_one, prediction_sums_to_one


cdef class CachedRecipe:
    cdef Recipe recipe


cdef dict recipes = {}


cdef CachedRecipe recipe_for(kernel):
    found = recipes.get(kernel)
    if found is None:
        if len(recipes) >= MOST_RECIPES:
            recipes.clear()
        found = recipes[kernel] = prepare(kernel)
    return <CachedRecipe>found


cdef Loop address_of(loop, bint narrow) except? NULL:
    """NULL where the kernel has no such loop, or the build has not stamped it."""
    addresses = loop and STAMPED.get(loop.name)
    return NULL if addresses is None else <Loop><size_t>addresses[narrow]


cdef CachedRecipe prepare(kernel):
    cdef CachedRecipe cached = CachedRecipe()
    cdef Recipe* recipe = &cached.recipe
    cdef int narrow, at
    cdef double value
    loops = loops_of(kernel)
    for narrow in range(2):
        for at in range(2):
            recipe.unweighted_terms[narrow][at] = address_of(loops.get(f"{at + 1} unweighted"), narrow)
        recipe.squares[narrow] = address_of(loops.get("squares"), narrow)
        recipe.omitting_squares[narrow] = address_of(loops.get("omitting squares"), narrow)
        recipe.down[narrow][False] = address_of(loops.get("down"), narrow)
        recipe.down[narrow][True] = address_of(loops.get("omitting down"), narrow)
        recipe.bytes[narrow] = address_of(loops.get("bytes"), narrow)
        for at, route in enumerate(ROUTES):
            recipe.routes[narrow][at] = address_of(loops.get(route), narrow)
        for at, stage in enumerate(STAGES):
            recipe.stages[narrow][SHORTCUT][at] = address_of(loops.get(f"shortcut {stage}"), narrow)
            recipe.stages[narrow][FORMULA][at] = address_of(loops.get(stage), narrow)
    if not recipe.stages[0][FORMULA][<int>TERMS] and not recipe.routes[0][<int>BY_PLAIN_SUM]:
        raise ImportError("fastloss's compiled kernels are older than its formulas; build them again")

    recipe.can_narrow = True
    for at, name in enumerate(CONSTANTS, ROW_WIDTH):
        value = kernel.constants.get(name, 0)
        set_constant(recipe, at, value)
        recipe.can_narrow &= value == 0 or value == INFINITY or 1e-30 < absolute(value) < 1e30
    set_domain(recipe, LOWEST_TRUTH, kernel.truth.low, kernel.truth.high)
    set_domain(recipe, LOWEST_PREDICTION, kernel.prediction.low, kernel.prediction.high)
    recipe.whole_truth, recipe.hard_labels = kernel.truth.whole, kernel.hard_labels
    recipe.outputs, recipe.totals = kernel.outputs, kernel.totals
    recipe.by_row, recipe.cost = kernel.by_row, cost_of(kernel)
    recipe.labelled = getattr(kernel.shortcut, "labelled", False)
    recipe.truth_sums_to_one, recipe.prediction_sums_to_one = kernel.truth.sums_to_one, kernel.prediction.sums_to_one
    return cached


cdef inline void set_constant(Recipe* recipe, int at, double value) noexcept:
    recipe.constants[at], recipe.narrow_constants[at] = value, <float>value


cdef void set_domain(Recipe* recipe, int at, double low, double high) noexcept:
    """Float32 rounds its ends inwards."""
    recipe.constants[at], recipe.constants[at + HIGHEST] = low, high
    recipe.narrow_constants[at] = nextafterf(<float>low, INFINITY) if <float>low < low else <float>low
    recipe.narrow_constants[at + HIGHEST] = nextafterf(<float>high, -INFINITY) if <float>high > high else <float>high


cdef inline bint has_shortcut(const Recipe* recipe) noexcept nogil:
    return recipe.stages[0][SHORTCUT][<int>TERMS] != NULL


cdef inline const real* constants_of(const Recipe* recipe, real precision) noexcept nogil:
    return <const real*>recipe.narrow_constants if real is float else <const real*>recipe.constants
