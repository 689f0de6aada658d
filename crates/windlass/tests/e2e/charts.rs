//! What tests of charts share: a chart, a repository and the programs. The tests here are of running those programs.

mod fixture;
mod repository;
mod running;

pub use fixture::{helm_3, helm_4, run_helm, use_tools, write_chart};
pub use repository::ChartRepository;
