//! The dependencies that objects state in an annotation.

use serde_json::Value;

use super::graph::Graph;
use super::set::{CRD, Set};
use super::{OrderError, Wait};

pub(super) const ANNOTATION: &str = "config.kubernetes.io/depends-on";

pub(super) fn link(set: &Set, graph: &mut Graph) -> Result<(), OrderError> {
    for (from, object) in set.objects.iter().enumerate() {
        let references = match &object.body()["metadata"]["annotations"][ANNOTATION] {
            Value::Null => continue,
            Value::String(references) => references,
            other => {
                return Err(OrderError::BadReference { at: object.source().clone(), reference: other.to_string() });
            }
        };
        for reference in references.split(',').map(str::trim).filter(|reference| !reference.is_empty()) {
            let on = resolve(set, from, reference)?;
            graph.try_link(from, on, Wait::Ready).map_err(|way_back| cycle(set, from, way_back))?;
            if set.kind(on) != CRD {
                graph.add_gate(from);
            }
        }
    }
    Ok(())
}

fn resolve(set: &Set, from: usize, reference: &str) -> Result<usize, OrderError> {
    let object = &set.objects[from];
    let at = object.source().clone();
    let target = match reference.split('/').collect::<Vec<_>>()[..] {
        [group, "namespaces", namespace, kind, name] => set.find((group, kind), Some(namespace), name),
        [group, kind, name] => set.find((group, kind), None, name),
        _ => return Err(OrderError::BadReference { at, reference: reference.to_owned() }),
    };
    target.ok_or_else(|| OrderError::MissingTarget { at, object: object.to_string(), reference: reference.to_owned() })
}

fn cycle(set: &Set, from: usize, way_back: Vec<usize>) -> OrderError {
    let members = [from].into_iter().chain(way_back).map(|index| &set.objects[index]);
    OrderError::Cycle(members.map(|object| format!("{object} ({})", object.source())).collect())
}
