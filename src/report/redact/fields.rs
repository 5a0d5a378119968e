//! Finds the strings of a document, and tells names from text by its schema.

use serde_json::Value;

use crate::results::Document;

const NAME: &str = "#/$defs/ByteString";

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// A path, device or argument.
    Name,
    /// A list of them.
    Names,
    /// Any other string, except the variants of enumerations.
    Text,
}

/// Is given the kind of each field, its key, and its value.
type Visitor<'a> = dyn FnMut(Field, &str, &mut Value) + 'a;

pub struct Schema(Value);

impl Schema {
    pub fn of_document() -> Self {
        Self(schemars::schema_for!(Document).to_value())
    }

    pub fn visit(&self, document: &mut Value, visitor: &mut Visitor) {
        self.descend(&[&self.0], "", document, visitor);
    }

    /// The items of a list and the entries of a map take the key of the field that holds them.
    fn descend(&self, schemas: &[&Value], key: &str, value: &mut Value, visitor: &mut Visitor) {
        if !(value.is_string() || value.is_array() || value.is_object()) {
            return;
        }
        let mut forms = Vec::new();
        schemas.iter().for_each(|schema| self.expand(schema, &mut forms));
        let under = |name: &str| Vec::from_iter(forms.iter().filter_map(|form| form.get(name)));
        let names = |schemas: &[&Value]| schemas.iter().any(|schema| schema["$ref"] == NAME);
        match value {
            Value::String(_) if names(&forms) => visitor(Field::Name, key, value),
            Value::String(_) if !under("enum").is_empty() || !under("const").is_empty() => {}
            Value::Array(_) if names(&under("items")) => visitor(Field::Names, key, value),
            Value::Array(items) => {
                let (each, by_position) = (under("items"), under("prefixItems"));
                for (index, item) in items.iter_mut().enumerate() {
                    let own = by_position.iter().filter_map(|tuple| tuple.get(index));
                    let schemas: Vec<_> = own.chain(each.iter().copied()).collect();
                    self.descend(&schemas, key, item, visitor);
                }
            }
            Value::Object(fields) => {
                let (properties, entries) = (under("properties"), under("additionalProperties"));
                for (name, field) in fields {
                    let own: Vec<_> = properties.iter().filter_map(|all| all.get(name)).collect();
                    if own.is_empty() {
                        self.descend(&entries, key, field, visitor);
                    } else {
                        self.descend(&own, name, field, visitor);
                    }
                }
            }
            _ => visitor(Field::Text, key, value),
        }
    }

    /// `schema`, what it refers to, and its alternatives.
    fn expand<'a>(&'a self, schema: &'a Value, forms: &mut Vec<&'a Value>) {
        forms.push(schema);
        let reference = schema["$ref"].as_str().and_then(|to| self.0.pointer(&to[1..]));
        let alternatives = ["anyOf", "oneOf", "allOf"].map(|word| schema[word].as_array());
        for form in reference.into_iter().chain(alternatives.into_iter().flatten().flatten()) {
            self.expand(form, forms);
        }
    }
}
