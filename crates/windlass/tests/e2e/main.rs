//! The `windlass` binary against real control planes and real SDKs. Start with [`rig`] to write a test.

#![allow(clippy::unwrap_used, reason = "helpers outside #[test] functions fail a test by panicking too")]

mod rig;

mod automation;
mod backends;
mod bundle;
mod charts;
mod cli;
mod components;
mod drift;
mod example;
mod go;
mod installation;
mod lifecycle;
mod manifests;
mod manual;
mod new;
mod old_sdks;
mod options;
mod output;
mod plugins;
mod programs;
mod provider;
mod pulumi_yaml;
mod reference;
mod rehearsal;
mod release;
mod resilience;
mod rig_tests;
mod safety;
mod sandbox;
mod scripting;
mod sdk;
mod sharing;
mod state_edits;
mod switching;
mod terraform;
