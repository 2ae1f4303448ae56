"""Densities, clusters, principal components and novelty."""
