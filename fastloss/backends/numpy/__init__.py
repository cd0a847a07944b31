"""The backend that needs no compiler. It traces formulas into programs of NumPy calls, and runs those on blocks."""
