//! The outputs of components and of the stack.

use windlass_model::{Map, Resource, Role, Urn, Value};

use super::Ledger;

impl Ledger {
    /// SDKs send empty outputs after an exception, so outputs wait here until the program has succeeded.
    pub fn hold_outputs(&mut self, urn: Urn, outputs: Value) {
        self.outputs.insert(urn, outputs);
    }

    pub fn held_outputs(&self, urn: &Urn) -> Option<&Map> {
        self.outputs.get(urn).filter(|outputs| !outputs.is_secret())?.as_object()
    }

    pub fn commit_outputs(&mut self, preview: bool) {
        for (urn, outputs) in std::mem::take(&mut self.outputs) {
            let Some(id) = self.now.current(&urn) else { continue };
            let Some(component) = self.now.get(id).filter(|resource| resource.role == Role::Component) else {
                continue;
            };
            if outputs.is_unknown() {
                self.stack_outputs_unknown |= preview && urn.is_stack();
                continue;
            }
            let hide = |value: &Value| if outputs.is_secret() { value.clone().into_secret() } else { value.clone() };
            // In an update, only what a targeted run has left out is unknown. Such an output keeps its old value.
            let known = |(key, value): (&String, &Value)| {
                let value = if preview || !value.contains_unknown() {
                    hide(value)
                } else {
                    component.outputs.get(key)?.clone()
                };
                Some((key.clone(), value))
            };
            let outputs: Map = outputs.as_object().into_iter().flatten().filter_map(known).collect();
            self.put(id, Resource { outputs, ..(**component).clone() });
        }
    }

    pub fn stack_outputs_unknown(&self) -> bool {
        self.stack_outputs_unknown
    }
}
