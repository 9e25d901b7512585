"""The array work of `discover`: strata, violations, error rates and beliefs about pairs."""
