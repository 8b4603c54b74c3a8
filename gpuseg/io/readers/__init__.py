"""One reader for each kind of file, and the caches that they share."""
