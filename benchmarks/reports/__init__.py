"""What is made of a saved run: a ranking against the targets, a comparison, and the published page."""
