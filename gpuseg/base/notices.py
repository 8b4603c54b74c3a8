"""The warning that gpuseg gives about an image."""


class ImageNotice(UserWarning):
    """An image may not have been understood as its owner meant."""
