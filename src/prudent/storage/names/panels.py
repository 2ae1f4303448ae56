"""The stored names of what a panel keeps of its export."""

from prudent.storage.names.stored import Stored

STORED = {
    "ForecastEntries": Stored("forecasting.reading.entries.Entries"),
    "ForecastMarks": Stored("forecasting.reading.marks.Marks"),
    "ForecastTimePattern": Stored("forecasting.reading.patterns.Pattern"),
    "ForecastTimeSpelling": Stored("forecasting.reading.time_columns.TimeSpelling"),
}
