mod problems;
mod resources;
mod values;

use std::collections::BTreeMap;
use std::fs;

use windlass_engine::{Config, Invocation, Reading, Registered, Registration};
use windlass_model::{Map, STACK_TYPE, Urn, Value};

use super::request::Request;
use super::schedule::Schedule;
use super::scope::{Context, Phase, Scope};
use super::template::Definition;
use super::{YamlProgram, run};

/// A program, and what it runs with.
struct Case {
    folder: tempfile::TempDir,
    config: Config,
    phase: Phase,
}

#[derive(Default)]
struct Asked {
    outputs: Map,
    registrations: BTreeMap<String, Registration>,
    readings: Vec<Reading>,
    invocations: Vec<Invocation>,
}

impl Case {
    fn new(program: impl AsRef<[u8]>) -> Self {
        let case = Self { folder: tempfile::tempdir().unwrap(), config: Config::new(), phase: Phase::Update };
        case.file("Main.yaml", program)
    }

    fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), content).unwrap();
        self
    }

    fn config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config.insert(key.to_owned(), value.into());
        self
    }

    fn preview(self) -> Self {
        Self { phase: Phase::Preview, ..self }
    }

    /// What is reported before anything is registered.
    fn problem(&self) -> String {
        self.checked().err().expect("the program is accepted")
    }

    fn context(&self) -> Context<'_> {
        let folder = self.folder.path();
        Context { project: "shop", stack: "dev", config: &self.config, root: folder, folder }
    }

    fn checked(&self) -> Result<YamlProgram, String> {
        let program = YamlProgram::load("shop", self.folder.path(), None).map_err(|error| error.to_string())?;
        run::check(&program.template, self.context()).map_err(|problems| program.source.show(&problems))?;
        Ok(program)
    }

    /// Every resource and function answers with what it was given. In a preview, resources have no id yet.
    fn run(&self) -> Asked {
        let YamlProgram { template, .. } = &self.checked().unwrap_or_else(|problem| panic!("{problem}"));
        let stack = Urn::new("dev", "shop", None, STACK_TYPE, "shop-dev").unwrap();
        let (mut scope, mut schedule) = (Scope::new(self.context(), self.phase), Schedule::new(&template.entries));
        let echo = |parent: &Option<Urn>, token: &str, name: &str, outputs: &Map| Registered {
            urn: Urn::new("dev", "shop", parent.as_ref(), token, name).unwrap(),
            id: (self.phase == Phase::Update).then(|| format!("id-{name}")),
            outputs: outputs.clone(),
            dependencies: BTreeMap::new(),
            skipped: false,
        };
        let mut asked = Asked::default();
        while let Some(index) = schedule.take_ready() {
            let entry = &template.entries[index];
            let value = match scope.request(template, entry, &stack).unwrap() {
                Request::Nothing(value) => value,
                Request::Register(it) => {
                    asked.registrations.insert(entry.name.clone(), *it.clone());
                    scope.admit(echo(&it.placement.parent, &it.type_token, &it.name, &it.inputs))
                }
                Request::Read(it) => {
                    asked.readings.push(it.clone());
                    let outputs = Map::from([("outputs".to_owned(), Value::Object(it.inputs))]);
                    scope.admit(echo(&it.placement.parent, &it.type_token, &it.name, &outputs))
                }
                Request::Invoke(it, returning) => {
                    asked.invocations.push(it.clone());
                    returning.value(Some(it.arguments), entry.at).unwrap()
                }
            };
            if matches!(entry.definition, Definition::Output(_)) {
                asked.outputs.insert(entry.name.clone(), value.value.clone());
            }
            scope.bind(index, value);
            schedule.finish(index);
        }
        asked
    }

    /// The output `it`, as it prints.
    fn output(&self) -> String {
        self.run().outputs["it"].to_string()
    }
}

fn secret(text: &str) -> Value {
    Value::from(text).into_secret()
}
