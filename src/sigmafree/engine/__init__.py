"""The one search: it knows models, scores and samplers only by the addresses of their kernels."""
