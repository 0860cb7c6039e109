"""One module for each area. Its `measure(scratch)` yields rows; `scratch` is an empty folder."""
