//! The recipe's JSON Schema, and how the types that read themselves appear in it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::merge::{Key, Map};
use super::mode::Mode;
use super::schema::{Forward, Project, Recipe, Texts};
use super::text::Text;

impl Recipe {
    /// In draft 7, which every editor reads.
    pub fn json_schema_text() -> String {
        let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(follow_parser));
        let mut schema = settings.into_generator().into_root_schema_for::<Self>();
        schema.insert("title".to_owned(), "whlfactory.yaml".into());
        // An empty file is a recipe.
        schema.insert("type".to_owned(), json!(["object", "null"]));
        format!("{:#}", schema.as_value())
    }
}

fn follow_parser(schema: &mut Schema) {
    // It would show how `Key` is serialized.
    schema.remove("default");
    // Text is read as it is written, whatever YAML would make of `3.10` or `ON`.
    let is_text = |kinds: &&mut Value| **kinds == "string" || **kinds == json!(["string", "null"]);
    if schema.get("enum").is_none()
        && schema.get("const").is_none()
        && let Some(kinds) = schema.get_mut("type").filter(is_text)
    {
        *kinds = json!(["string", "number", "boolean", "null"]);
    }
}

macro_rules! described {
    ($type:ty $(, $parameter:ident)?: |$generator:pat_param| $schema:expr) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

described!(Key<T>, T: |generator| generator.subschema_for::<Option<T>>());
described!(Map<T>, T: |generator| generator.subschema_for::<BTreeMap<String, Option<T>>>());
described!(Text: |generator| generator.subschema_for::<String>());
described!(Texts: |generator| json_schema!({
    "type": ["string", "integer", "boolean", "array"],
    "items": generator.subschema_for::<String>(),
}));
// schemars leaves out serde's aliases.
described!(Mode: |_| json_schema!({
    "enum": ["release", "debug", "relwithdebinfo", "Release", "Debug", "RelWithDebInfo"],
}));
described!(Project: |generator| json_schema!({
    "type": "object",
    "properties": {
        "name": generator.subschema_for::<String>(),
        "version": generator.subschema_for::<String>(),
    },
}));
described!(Forward: |generator| json_schema!({
    "type": ["string", "object"],
    "properties": {
        "define": generator.subschema_for::<String>(),
        "from": generator.subschema_for::<Vec<String>>(),
    },
    "required": ["define", "from"],
    "additionalProperties": false,
}));
