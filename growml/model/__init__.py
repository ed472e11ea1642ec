"""The trained model: saving, loading, predicting and evaluating."""
