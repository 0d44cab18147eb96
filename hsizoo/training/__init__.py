"""Fitting a model to labelled scenes."""
