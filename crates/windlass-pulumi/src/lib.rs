//! Pulumi's wire protocol, language launchers, and project and stack files.
