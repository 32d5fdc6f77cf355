//! serde-pickle reads a pickle of built-in types into its own `Value`.

#[path = "../common/serve.rs"]
mod serve;

use serde_json::{Value as Json, json};
use serde_pickle::{DeOptions, HashableValue, Value, value_from_reader};

fn sequence(kind: &str, items: impl IntoIterator<Item = Value>) -> Json {
    node(kind, "items", items.into_iter().map(canonical).collect())
}

/// Not `json!`, which would copy the whole tree at each level.
fn node(kind: &str, field: &str, parts: Vec<Json>) -> Json {
    Json::from_iter([("type", Json::from(kind)), (field, Json::Array(parts))])
}

fn canonical(value: Value) -> Json {
    match value {
        Value::None => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::I64(number) => canonical(Value::Int(number.into())),
        Value::Int(number) => json!({"type": "int", "hex": number.to_str_radix(16)}),
        Value::F64(number) => json!({"type": "float", "hex": hex::encode(number.to_be_bytes())}),
        Value::Bytes(data) => json!({"type": "bytes", "hex": hex::encode(data)}),
        Value::String(text) => json!(text),
        Value::List(items) => sequence("list", items),
        Value::Tuple(items) => sequence("tuple", items),
        Value::Set(items) => sequence("set", items.into_iter().map(HashableValue::into_value)),
        Value::FrozenSet(items) => sequence("frozenset", items.into_iter().map(HashableValue::into_value)),
        Value::Dict(entries) => {
            let pair = |(key, item): (HashableValue, Value)| vec![canonical(key.into_value()), canonical(item)].into();
            node("dict", "entries", entries.into_iter().map(pair).collect())
        }
    }
}

fn load(path: &str, _request: &Json) -> serve::Answer {
    // Python 2 strings as text, which is how torch reads them.
    let options = DeOptions::new().decode_strings();
    Ok(canonical(value_from_reader(std::fs::File::open(path)?, options)?))
}

fn main() {
    let profiles = ["bare-pickle"];
    let conversions = ["bytearrays-as-bytes", "unordered-dicts", "copies", "native-objects"];
    let declaration =
        json!({"name": "serde-pickle", "level": "values", "profiles": profiles, "conversions": conversions});
    serve::serve(declaration, "serde-pickle", load);
}
