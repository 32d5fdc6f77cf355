//! candle reads one state dict from a zip checkpoint: the root, or what a key of the root holds.

#[path = "../common/serve.rs"]
mod serve;
#[path = "../common/tensors.rs"]
mod tensors;

use serde_json::{Value, json};

fn load(path: &str, request: &Value) -> serve::Answer {
    let mut tensors = candle_core::pickle::read_all_with_key(path, request["root_key"].as_str())?;
    tensors.sort_by(|left, right| left.0.cmp(&right.0));
    let mut rows = vec![];
    for (name, tensor) in tensors {
        let mut data = vec![];
        tensor.write_bytes(&mut data)?;
        rows.push(tensors::row(&name, tensor.dtype(), tensor.dims(), &data, request));
    }
    Ok(rows.into())
}

fn main() {
    let profiles = ["core", "ecosystem", "published", "zip", "tensors", "pickle", "safety"];
    let declaration = json!({"name": "candle", "profiles": profiles, "reach": "root", "conversions": []});
    serve::serve(declaration, "candle-core", load);
}
