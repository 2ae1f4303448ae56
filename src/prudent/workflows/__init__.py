"""Where models and costs meet. Every workflow returns data and draws nothing."""
