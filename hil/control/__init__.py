"""Controllers, allocation, the estimator, and users' policies. They see sensors and the nominal vehicle only."""
