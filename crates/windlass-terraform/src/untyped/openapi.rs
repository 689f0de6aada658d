//! Finds the shape of a kind: in its own CRD, or else in the OpenAPI document of its group. Never in anything larger.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use windlass_kube::{ApiKind, Cluster, built_in_scope};

use super::shape::Shape;

/// The one built-in schema that contains itself.
const RECURSIVE: &str = ".JSONSchemaProps";
/// Ends any other recursion.
const MOST_NESTED_REFERENCES: usize = 24;

/// What has been looked up in this run.
#[derive(Default)]
pub struct Shapes {
    kinds: Memo<ApiKind, Arc<Shape>>,
    documents: Memo<String, Arc<Document>>,
}

struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

/// A document runs to megabytes, so each schema stays text until it is needed.
#[derive(Default, Deserialize)]
pub struct Document {
    components: Components,
}

#[derive(Default, Deserialize)]
struct Components {
    schemas: HashMap<String, Box<RawValue>>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    async fn get(&self, key: K, make: impl Future<Output = V>) -> V {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| make).await.clone()
    }
}

impl Shapes {
    /// Without a schema, as before Kubernetes 1.24, values keep the types that they have.
    pub async fn of(&self, cluster: &Cluster, kind: &ApiKind) -> Arc<Shape> {
        let find = async {
            if let Some(schema) = defined_schema(cluster, kind).await {
                return Arc::new(Document::default().root(&schema));
            }
            let fetch = async { Arc::new(cluster.open_api(kind).await.unwrap_or_default()) };
            Arc::new(self.documents.get(kind.api_version(), fetch).await.shape_of(kind))
        };
        self.kinds.get(kind.clone(), find).await
    }

    /// For after a change to a CRD.
    pub fn forget(&self) {
        self.kinds.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// The server publishes a CRD's schema some time after it starts to enforce it.
async fn defined_schema(cluster: &Cluster, kind: &ApiKind) -> Option<Json> {
    if built_in_scope(&kind.group_kind()).is_some() {
        return None;
    }
    let definitions = cluster.resolve("apiextensions.k8s.io/v1", "CustomResourceDefinition").await.ok()?;
    let target = definitions.locate(None, &format!("{}.{}", kind.plural, kind.group)).ok()?;
    let definition = cluster.get(&target).await.ok()??;
    let version = definition["spec"]["versions"].as_array()?.iter().find(|version| version["name"] == kind.version)?;
    Some(version["schema"]["openAPIV3Schema"].clone())
}

impl Document {
    fn schema(&self, name: &str) -> Json {
        let text = self.components.schemas.get(name);
        text.and_then(|text| windlass_kube::json::parse(text.get().as_bytes()).ok()).unwrap_or_default()
    }

    pub fn shape_of(&self, kind: &ApiKind) -> Shape {
        let is_of_kind = |schema: &Json| {
            let mut kinds = schema["x-kubernetes-group-version-kind"].as_array().into_iter().flatten();
            kinds.any(|it| it["group"] == kind.group && it["version"] == kind.version && it["kind"] == kind.kind)
        };
        let names = self.components.schemas.keys().filter(|name| name.ends_with(&kind.kind));
        names.map(|name| self.schema(name)).find(is_of_kind).map_or(Shape::Any, |schema| self.root(&schema))
    }

    /// A CRD's schema says little or nothing of the fields that every object has.
    fn root(&self, schema: &Json) -> Shape {
        let Shape::Object(mut fields) = self.shape(schema, 0) else { return Shape::Any };
        let common = [("apiVersion", Shape::String), ("kind", Shape::String), ("metadata", object_metadata())];
        fields.extend(common.map(|(name, shape)| (name.to_owned(), shape)));
        Shape::Object(fields)
    }

    fn shape(&self, schema: &Json, references: usize) -> Shape {
        if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            let name = reference.rsplit('/').next().unwrap_or_default();
            let is_endless = name.ends_with(RECURSIVE) || references > MOST_NESTED_REFERENCES;
            return if is_endless { Shape::Any } else { self.shape(&self.schema(name), references + 1) };
        }
        let inner = |schema| self.shape(schema, references);
        match (schema["type"].as_str(), schema["properties"].as_object(), &schema["additionalProperties"]) {
            _ if schema["format"] == "int-or-string" || schema["x-kubernetes-int-or-string"] == true => {
                Shape::IntOrString
            }
            // A quantity.
            (None, ..) if schema["oneOf"][0]["type"] == "string" => Shape::String,
            (Some("string"), ..) => Shape::String,
            (Some("boolean"), ..) => Shape::Bool,
            (Some("integer" | "number"), ..) => Shape::Number,
            (Some("array"), ..) => Shape::List(Box::new(inner(&schema["items"]))),
            (Some("object"), Some(fields), _) => {
                Shape::Object(fields.iter().map(|(key, it)| (key.clone(), inner(it))).collect())
            }
            (Some("object"), None, values @ Json::Object(_)) => Shape::Map(Box::new(inner(values))),
            _ => Shape::Any,
        }
    }
}

fn object_metadata() -> Shape {
    let object = |strings: &str, others: Vec<(&str, Shape)>| {
        let fields = strings.split(' ').map(|name| (name, Shape::String)).chain(others);
        Shape::Object(fields.map(|(name, shape)| (name.to_owned(), shape)).collect())
    };
    let owner =
        object("apiVersion kind name uid", vec![("blockOwnerDeletion", Shape::Bool), ("controller", Shape::Bool)]);
    let manager = object("apiVersion fieldsType manager operation subresource time", vec![("fieldsV1", Shape::Any)]);
    object(
        "creationTimestamp deletionTimestamp generateName name namespace resourceVersion selfLink uid",
        vec![
            ("annotations", Shape::Map(Box::new(Shape::String))),
            ("deletionGracePeriodSeconds", Shape::Number),
            ("finalizers", Shape::List(Box::new(Shape::String))),
            ("generation", Shape::Number),
            ("labels", Shape::Map(Box::new(Shape::String))),
            ("managedFields", Shape::List(Box::new(manager))),
            ("ownerReferences", Shape::List(Box::new(owner))),
        ],
    )
}
