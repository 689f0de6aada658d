//! The engine against an in-memory cluster and store that can fail, or die, at any point.

mod cloud;
mod plugins;
mod properties;
mod scenarios;
mod script;
mod world;
