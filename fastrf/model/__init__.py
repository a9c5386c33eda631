"""A fitted model, and the tasks that tell the kinds of forest apart. Nothing here knows an estimator."""
