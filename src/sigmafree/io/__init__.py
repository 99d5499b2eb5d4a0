"""Files in, and the same files out with rows chosen or labelled."""
