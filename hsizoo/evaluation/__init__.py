"""Scoring maps without counting training pixels."""
