//! ferrotorch's `save_pytorch` takes a `StateDict<T>`: a hash map from names to tensors of one floating-point type.

use ferrotorch_core::{Float, from_vec};
use serde_json::{Value, json};
use std::collections::HashMap;

type Saved = Result<(), Box<dyn std::error::Error>>;

fn save_as<T: Float + bytemuck::Pod>(entries: &[Value], path: &str) -> Saved {
    let mut state = HashMap::new();
    for entry in entries {
        let (name, tensor) = (entry[0].as_str().unwrap(), &entry[1]);
        let bytes = hex::decode(tensor["data"].as_str().unwrap()).unwrap();
        let elements: Vec<T> = bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
        let shape: Vec<usize> = serde_json::from_value(tensor["shape"].clone()).unwrap();
        state.insert(name.to_owned(), from_vec(elements, &shape)?);
    }
    Ok(ferrotorch_serialize::save_pytorch(&state, path)?)
}

fn save(entries: &[Value], path: &str) -> Saved {
    let dtype = entries.first().map_or("float32", |entry| entry[1]["dtype"].as_str().unwrap());
    if entries.iter().any(|entry| entry[1]["dtype"] != dtype) {
        return Err("a StateDict holds tensors of one dtype".into());
    }
    match dtype {
        "float16" => save_as::<half::f16>(entries, path),
        "bfloat16" => save_as::<half::bf16>(entries, path),
        "float32" => save_as::<f32>(entries, path),
        "float64" => save_as::<f64>(entries, path),
        _ => Err(format!("a StateDict cannot hold {dtype}").into()),
    }
}

fn main() {
    let pin = include_str!("Cargo.toml").lines().find_map(|line| line.strip_prefix("ferrotorch-serialize = \"="));
    let declaration = json!({
        "protocol": 1,
        "subject": "writer",
        "name": "ferrotorch-serialize",
        "version": pin.unwrap().trim_end_matches('"'),
        "language": "Rust",
        "dtypes": ["float16", "bfloat16", "float32", "float64"],
        "conversions": ["unordered-dicts"],
    });
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let reply = match request["path"].as_str() {
            None => declaration.clone(),
            Some(path) => match save(request["value"]["entries"].as_array().unwrap(), path) {
                Ok(()) => json!({"id": request["id"], "saved": true}),
                Err(error) => json!({"id": request["id"], "refused": error.to_string()}),
            },
        };
        println!("{reply}");
    }
}
