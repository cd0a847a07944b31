"""What is measured: the losses, their formulas, the cells that vary them, and the data for each cell."""
