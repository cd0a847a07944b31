"""The mathematics of every loss, written once for both backends.

A formula is straight-line Python over `primitives`, with `y` the truth and `p` the prediction. The NumPy backend
traces it, and the build translates it into typed Cython. Three rules follow from that:

- `where` evaluates both arms, so select instead of multiplying by zero (see `times`).
- In float64 a formula has the right value for every input in its domain. In float32 it may decline by giving NaN or
  inf, and the engine then repeats that tile in float64.
- A formula named `*_shortcut` is cheaper than the one it stands in for, and may decline in either precision.
"""
