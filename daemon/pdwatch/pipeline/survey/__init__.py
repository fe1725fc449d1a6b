"""What is made of a sweep: named peaks, a frequency plan, a table and a plot."""
