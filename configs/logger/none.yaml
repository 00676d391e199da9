# No curves. The scores are still in metrics.json.
