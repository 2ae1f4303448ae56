"""Classifiers that model each class's rows and apply Bayes' rule."""
