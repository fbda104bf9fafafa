"""What is worked out from logged values: means, percentiles, costs and media."""
