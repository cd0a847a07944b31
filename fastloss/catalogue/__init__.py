"""What each loss is: its parameters, its domain and the formulas that compute it."""
