"""A LeCroy X-Stream or MAUI oscilloscope, over VISA."""
