"""Machine learning on arrays: fitting, calibration and metrics. Nothing here reads the store."""
