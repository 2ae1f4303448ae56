"""The stored names of a policy's parts."""

from prudent.storage.names.stored import Stored

STORED = {
    "Calibration": Stored("decisions.prevalence.Calibration"),
    "FirstMeasurements": Stored("storage.migrations.first_measurements.FirstMeasurements"),
    "HeldOutSample": Stored("policy.held_out.HeldOutSample"),
    "Provenance": Stored("estimators.provenance.Provenance"),
    "Measurements": Stored("policy.measurements.Measurements"),
}
