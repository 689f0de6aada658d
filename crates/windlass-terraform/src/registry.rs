//! The types that the provider serves, by name.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::diagnostic::{Diagnostic, Result};
use crate::resource::{DataSource, Resource};
use crate::schema::Schema;
use crate::value::Type;

/// Terraform starts the provider several times for each command, so registering a type must build nothing.
#[derive(Default)]
pub struct Registry {
    pub(crate) resources: BTreeMap<&'static str, Entry<dyn Resource>>,
    pub(crate) data_sources: BTreeMap<&'static str, Entry<dyn DataSource>>,
}

pub struct Entry<T: ?Sized> {
    pub handler: Box<T>,
    build_schema: fn(&T) -> Schema,
    schema: OnceLock<(Schema, Type)>,
}

impl<T: ?Sized> Entry<T> {
    pub fn schema(&self) -> &Schema {
        &self.built().0
    }

    pub fn ty(&self) -> &Type {
        &self.built().1
    }

    fn built(&self) -> &(Schema, Type) {
        self.schema.get_or_init(|| {
            let schema = (self.build_schema)(&self.handler);
            let ty = schema.block.ty();
            (schema, ty)
        })
    }
}

impl Registry {
    pub fn complete() -> Self {
        let mut registry = Self::default();
        crate::untyped::register(&mut registry);
        crate::typed::register(&mut registry);
        registry
    }

    pub fn add_resource(&mut self, name: &'static str, resource: impl Resource + 'static) {
        let handler: Box<dyn Resource> = Box::new(resource);
        self.resources.insert(name, Entry { handler, build_schema: Resource::schema, schema: OnceLock::new() });
    }

    pub fn add_data_source(&mut self, name: &'static str, source: impl DataSource + 'static) {
        let handler: Box<dyn DataSource> = Box::new(source);
        self.data_sources.insert(name, Entry { handler, build_schema: DataSource::schema, schema: OnceLock::new() });
    }

    pub fn resource(&self, name: &str) -> Result<&Entry<dyn Resource>> {
        self.resources.get(name).ok_or_else(|| unserved(name))
    }

    pub fn data_source(&self, name: &str) -> Result<&Entry<dyn DataSource>> {
        self.data_sources.get(name).ok_or_else(|| unserved(name))
    }
}

fn unserved(name: &str) -> Diagnostic {
    Diagnostic::error(
        "Unsupported type",
        format!("Windlass does not serve {name}. Use kubernetes_manifest in its place."),
    )
}
