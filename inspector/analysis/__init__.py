"""What traces mean: findings, comparisons and forecasts."""
