"""The segmentation methods, each written once for both backends."""
