//! Burn's reader lists the tensors of a checkpoint or a whole module, in the zip, legacy or tar container.

#[path = "../common/serve.rs"]
mod serve;
#[path = "../common/tensors.rs"]
mod tensors;

use pytorch_reader::PytorchReader;
use serde_json::{Value, json};

fn load(path: &str, request: &Value) -> serve::Answer {
    let reader = PytorchReader::new(path)?;
    let mut tensors: Vec<_> = reader.tensors().values().collect();
    tensors.sort_by_key(|tensor| &tensor.name);
    let mut rows = vec![];
    for tensor in tensors {
        rows.push(tensors::row(&tensor.name, tensor.dtype(), tensor.shape(), &tensor.read()?, request));
    }
    Ok(rows.into())
}

fn main() {
    // It also looks into lists and modules, but not into other objects, so it does not reach everything.
    let profiles = ["core", "ecosystem", "published", "legacy", "zip", "tensors", "objects", "pickle", "historic", "safety"];
    let declaration = json!({"name": "pytorch-reader", "profiles": profiles, "reach": "dicts", "conversions": []});
    serve::serve(declaration, "pytorch-reader", load);
}
