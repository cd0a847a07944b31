# One instruction set's module. Each part uses only those before it.

include "platform.pxi"
include "primitives.pxi"
include "vector_math.pxi"
include "quick_math.pxi"
include "probes.pxi"
include "checks.pxi"

# The loops around a formula, and the file in which the build stamps them for each one.
include "element_loops.pxi"
include "row_loops.pxi"
include "moments_loops.pxi"
include "stamped.pxi"

# From arrays to tiles of terms.
include "streams.pxi"
include "transposition.pxi"
include "recipes.pxi"
include "tasks.pxi"
include "workers.pxi"
include "loading.pxi"
include "elements.pxi"
include "rows.pxi"
include "tiles.pxi"

# Where the terms go.
include "totals.pxi"
include "down.pxi"
include "axes.pxi"
include "outputs.pxi"
include "quick.pxi"
include "memo.pxi"
include "moments_keys.pxi"
include "moments_records.pxi"
include "moments_tiles.pxi"
include "moments.pxi"
