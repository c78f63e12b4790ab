//! The shape of a tool's arguments or of a message: JSON Schema, as far as a user's file may write it.
//!
//! A validator ignores a keyword that it does not know, so a misspelt one would check nothing. Here it is an error.

use std::collections::BTreeMap;

use sandrill_config::{Diagnostic, diagnostic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A JSON Schema. An object with `properties` takes no others, unless `additionalProperties` says so.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shape {
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub properties: BTreeMap<String, Shape>,
    pub required: Vec<String>,
    pub additional_properties: Option<bool>,
    pub items: Option<Box<Shape>>,
    #[serde(rename = "enum")]
    #[schemars(with = "Vec<Value>")]
    pub choices: Vec<String>,
    #[schemars(with = "Option<Value>")]
    pub default: Option<String>,
    pub pattern: Option<String>,
    pub format: Option<String>,
    #[schemars(with = "Option<f64>")]
    pub minimum: Option<String>,
    #[schemars(with = "Option<f64>")]
    pub maximum: Option<String>,
    pub min_length: Option<u64>,
    pub max_length: Option<u64>,
    pub min_items: Option<u64>,
    pub max_items: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// A scalar of the file, which is text until its type is known.
fn typed(text: &str, kind: Option<Kind>) -> Result<Value, Diagnostic> {
    let value = match kind {
        None | Some(Kind::String) => return Ok(text.into()),
        Some(_) => serde_json::from_str(&text.trim().to_ascii_lowercase()).unwrap_or(Value::Null),
    };
    match (kind, &value) {
        (Some(Kind::Integer), Value::Number(number)) if !number.is_f64() => Ok(value),
        (Some(Kind::Number), Value::Number(_)) | (Some(Kind::Boolean), Value::Bool(_)) => Ok(value),
        _ => Err(Diagnostic::new(
            format!("`{text:.60}` is not of type {}", json!(kind)),
            "change the value or the `type`",
        )),
    }
}

impl Shape {
    pub fn to_json(&self) -> Result<Value, Diagnostic> {
        if let Some(name) = self.required.iter().find(|name| !self.properties.contains_key(*name)) {
            let known = self.properties.keys().map(String::as_str);
            return Err(sandrill_config::unknown("required property", name, known));
        }
        let has_properties = !self.properties.is_empty();
        let property = |(name, shape): (&String, &Self)| Ok((name.clone(), shape.to_json()?));
        let properties: Result<serde_json::Map<_, _>, Diagnostic> = self.properties.iter().map(property).collect();
        let choices: Vec<Value> = self.choices.iter().map(|text| typed(text, self.kind)).collect::<Result<_, _>>()?;
        let scalar = |text: &Option<String>, kind| text.as_deref().map(|text| typed(text, kind)).transpose();
        let mut schema = json!({
            "type": self.kind.or(has_properties.then_some(Kind::Object)),
            "title": self.title, "description": self.description,
            "properties": has_properties.then_some(properties?),
            "required": (!self.required.is_empty()).then_some(&self.required),
            "additionalProperties": self.additional_properties.or(has_properties.then_some(false)),
            "items": self.items.as_ref().map(|items| items.to_json()).transpose()?,
            "enum": (!choices.is_empty()).then_some(choices),
            "default": scalar(&self.default, self.kind)?,
            "pattern": self.pattern, "format": self.format,
            "minimum": scalar(&self.minimum, Some(Kind::Number))?, "maximum": scalar(&self.maximum, Some(Kind::Number))?,
            "minLength": self.min_length, "maxLength": self.max_length,
            "minItems": self.min_items, "maxItems": self.max_items,
        });
        schema.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        Ok(schema)
    }
}

/// A compiled schema.
pub struct Checker(boon::Schemas, boon::SchemaIndex);

impl Checker {
    pub fn new(schema: Value) -> Result<Self, Diagnostic> {
        const PLACE: &str = "urn:sandrill:schema";
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        let invalid = |error: boon::CompileError| {
            let why = format!("{error:#}");
            let last = why.lines().last().unwrap_or_default().trim_start_matches([' ', '-']);
            diagnostic!("this is not a valid schema: {last}", "check its patterns and bounds")
        };
        compiler.add_resource(PLACE, schema).map_err(invalid)?;
        let index = compiler.compile(PLACE, &mut schemas).map_err(invalid)?;
        Ok(Self(schemas, index))
    }

    /// The error says, in one line, where the value differs. It may quote the value.
    pub fn check(&self, value: &Value) -> Result<(), Diagnostic> {
        let Err(error) = self.0.validate(value, self.1) else { return Ok(()) };
        let mut cause = &error;
        while let Some(deeper) = cause.causes.first() {
            cause = deeper;
        }
        let (place, what) = (cause.instance_location.to_string(), cause.kind.to_string());
        Err(if place.is_empty() { diagnostic!("{what:.300}") } else { diagnostic!("{place:.100}: {what:.300}") })
    }
}

#[cfg(test)]
mod tests {
    use sandrill_config::Document;

    use super::*;

    fn schema(text: &str) -> Result<Value, Diagnostic> {
        Document::parse("test", text).unwrap().read::<Shape>().map_err(|problem| problem.message)?.to_json()
    }

    #[test]
    fn scalars_take_the_type_that_stands_beside_them() {
        let text =
            "properties: { n: { type: integer, enum: [1, -2], default: 1 }, s: { enum: [1, no], max_length: 2 } }";
        let (n, s) =
            (json!({"type": "integer", "enum": [1, -2], "default": 1}), json!({"enum": ["1", "no"], "maxLength": 2}));
        let whole = json!({"type": "object", "additionalProperties": false, "properties": {"n": n, "s": s}});
        assert_eq!(schema(text), Ok(whole.clone()));
        let checker = Checker::new(whole).unwrap();
        assert_eq!(checker.check(&json!({"n": -2, "s": "no"})), Ok(()));
        assert!(checker.check(&json!({"n": "1"})).unwrap_err().what.starts_with("/n: "));
        assert!(checker.check(&json!({"other": 1})).unwrap_err().what.contains("other"));
    }

    #[test]
    fn a_schema_that_would_check_less_than_it_seems_to_is_refused() {
        for text in ["maxLenght: 3", "required: [gone]", "{ type: integer, default: 1.5 }", "minimum: few"] {
            assert!(schema(text).is_err(), "{text}");
        }
        assert!(Checker::new(schema("pattern: '('").unwrap()).is_err());
    }
}
