"""Optuna studies that tune strategies for accuracy and size."""
