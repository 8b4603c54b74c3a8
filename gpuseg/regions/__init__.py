"""4-connected regions of a label image that is seen one block at a time."""
