"""Gaussian processes and nearest neighbours."""
