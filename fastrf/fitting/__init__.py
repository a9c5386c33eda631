"""The steps of a fit, as plain functions of an estimator's parameters: read, plan, grow and finish."""
