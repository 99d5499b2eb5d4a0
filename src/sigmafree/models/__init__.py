"""The models, one a file: the class that users get, the problem that fits it, and its kernels."""
