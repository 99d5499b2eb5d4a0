"""Noise, chance, evidence, degeneracy and covariance: functions of rows and models, which change neither."""
