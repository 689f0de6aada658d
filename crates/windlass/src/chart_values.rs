//! Helm's flags for a chart's values.

use std::path::PathBuf;

use clap::Args;
use windlass_charts::SetForm;
use windlass_programs::{LoadError, Manifests};

const HEADING: &str = "Chart values";

#[derive(Args, Clone, Default)]
pub struct ChartValues {
    /// A file of values for the app's chart (repeatable; the last wins)
    #[arg(long, global = true, requires = "manifests", value_name = "FILE", value_delimiter = ',', help_heading = HEADING)]
    values: Vec<PathBuf>,
    /// Values that win over the files, as in a.b=1,c=2 (repeatable)
    #[arg(long, global = true, requires = "manifests", value_name = "KEY=VALUE", help_heading = HEADING)]
    set: Vec<String>,
    /// As --set, but the values are strings
    #[arg(long, global = true, requires = "manifests", value_name = "KEY=VALUE", help_heading = HEADING)]
    set_string: Vec<String>,
    /// As --set, but the values are JSON
    #[arg(long, global = true, requires = "manifests", value_name = "KEY=JSON", help_heading = HEADING)]
    set_json: Vec<String>,
    /// As --set, but the values are the content of files
    #[arg(long, global = true, requires = "manifests", value_name = "KEY=FILE", help_heading = HEADING)]
    set_file: Vec<String>,
    /// One string, taken as it is
    #[arg(long, global = true, requires = "manifests", value_name = "KEY=TEXT", help_heading = HEADING)]
    set_literal: Vec<String>,
}

impl ChartValues {
    pub fn give_to(&self, manifests: &mut Manifests) -> Result<(), LoadError> {
        let forms = [
            (SetForm::Typed, &self.set),
            (SetForm::String, &self.set_string),
            (SetForm::Json, &self.set_json),
            (SetForm::File, &self.set_file),
            (SetForm::Literal, &self.set_literal),
        ];
        let settings = forms.into_iter().flat_map(|(form, texts)| texts.iter().map(move |text| (form, text.clone())));
        manifests.set_values(&self.values, settings.collect())
    }
}
