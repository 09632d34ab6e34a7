"""Times real programs natively, under backspin and under comparable tools."""
