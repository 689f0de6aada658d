pub mod config;
pub mod deploy;
pub mod import;
pub mod install;
pub mod login;
pub mod plugin;
pub mod sandbox;
pub mod stack;
