"""Compares lamina's defaults with scikit-learn's MLP on public tables."""
