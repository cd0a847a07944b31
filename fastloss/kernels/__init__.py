"""The Cython source of the compiled backend, built once for each instruction set. `module.pxi` lists its parts."""
