"""Two implementations of one small interface (`interface.Backend`), and the choice between them."""
