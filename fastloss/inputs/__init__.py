"""Turns what users pass into columns that can be read a block at a time, without copying them whole."""
