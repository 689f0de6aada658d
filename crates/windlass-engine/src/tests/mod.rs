//! The engine against an in-memory cluster and store that can fail, or die, at any point.

mod properties;
mod scenarios;
mod script;
mod world;
