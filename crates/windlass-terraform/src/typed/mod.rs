//! The resources and data sources that have a schema of their own for one kind. See `docs/terraform-typed.md`.

mod codec;
mod data_source;
mod field;
mod kind;
mod mapper;
mod neg;
mod patch;
mod planning;
mod quantity;
mod resource;
mod review;
mod sharing;
mod tables;
mod waits;
mod write;

use self::data_source::TypedDataSource;
use self::resource::TypedResource;
use crate::registry::Registry;

pub fn register(registry: &mut Registry) {
    for &[(plain, plain_table), (versioned, versioned_table)] in tables::RESOURCES {
        registry.add_resource(plain, TypedResource::new(plain_table, versioned));
        registry.add_resource(versioned, TypedResource::new(versioned_table, plain));
    }
    for &(names, arguments) in tables::DATA_SOURCES {
        for (name, table) in names {
            registry.add_data_source(name, TypedDataSource { table, arguments });
        }
    }
}
