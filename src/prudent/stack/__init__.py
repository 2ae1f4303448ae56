"""Many models blended into one calibrated distribution."""
