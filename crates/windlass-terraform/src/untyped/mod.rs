//! The resources and data sources that work with any kind.

#[derive(Default)]
pub struct Shapes;
