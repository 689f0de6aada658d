//! Values, URNs, resources, steps and diffs, with no I/O.
