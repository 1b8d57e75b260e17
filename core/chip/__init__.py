"""What is assumed of the processor, as data: what it leaks, and how long its instructions take."""
