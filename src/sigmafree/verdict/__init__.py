"""How far a model can be trusted: significance, noise, degeneracy and covariance."""
