"""What real exports need before they are a panel: their spelling of time, and their blemishes."""
