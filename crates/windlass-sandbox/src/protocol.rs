//! What the owner and the supervisor tell each other.
//!
//! The owner writes a [`Plan`] into the sandbox's folder and starts the supervisor, which prints one [`Outcome`] as a
//! line of JSON. The supervisor ends when its standard input closes, unless [`DETACH`] came first.

use serde::{Deserialize, Serialize};

use crate::{Options, Programs, Version};

pub const DETACH: &str = "detach\n";

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub programs: Programs,
    pub webhooks: bool,
    pub audit: bool,
    pub lifetime: Lifetime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifetime {
    /// The supervisor removes the folder when it ends.
    Throwaway,
    /// The folder stays until `down` or the next `up`, so that the logs of a crash can be read.
    Lasting,
}

pub type Outcome = Result<(), String>;

impl Plan {
    pub fn new(programs: Programs, options: &Options, lifetime: Lifetime) -> Self {
        Self { programs, webhooks: options.webhooks, audit: options.audit, lifetime }
    }

    pub fn version(&self) -> Version {
        self.programs.version
    }

    pub fn satisfies(&self, options: &Options) -> bool {
        options.version.is_none_or(|wanted| wanted.admits(self.version()))
            && (self.webhooks, self.audit) == (options.webhooks, options.audit)
    }
}
