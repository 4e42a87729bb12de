//! How the recipe's own types appear in its JSON Schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::merge::{Key, Map};
use super::schema::{Forward, Project};
use super::text::Text;

macro_rules! described_as {
    ($type:ty => $other:ty $(, $parameter:ident)?) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                <$other>::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                generator.subschema_for::<$other>()
            }
        }
    };
}

described_as!(Key<T> => Option<T>, T);
described_as!(Map<T> => std::collections::BTreeMap<String, Option<T>>, T);
described_as!(Text => String);
described_as!(Forward => serde_json::Value);
described_as!(Project => serde_json::Value);
