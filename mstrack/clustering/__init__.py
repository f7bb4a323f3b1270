"""Modes of point sets, the choice of bandwidth, and the scikit-learn estimator."""
