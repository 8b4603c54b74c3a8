"""One module for each kind of file that labels are written to."""
