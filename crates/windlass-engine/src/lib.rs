//! The planner, the executor and their events.
