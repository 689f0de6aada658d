//! Other people's programs: installing them, and ending them when we end.

mod background;
mod conda;
mod group;

pub use background::{background_command, log_tail};
pub use conda::{Environment, InstallError, InstallProgress, default_cache};
pub use group::Group;
