//! A tensor in a reply, for the adapters in Rust.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::fmt::Debug;

const LARGEST_INLINE: u64 = 1 << 24;

pub fn row(name: &str, dtype: impl Debug, shape: &[usize], data: &[u8], request: &Value) -> Value {
    let mut row = json!({"name": name, "dtype": dtype_name(dtype), "shape": shape});
    if data.len() as u64 > request["hash_above"].as_u64().unwrap_or(LARGEST_INLINE) {
        row["sha256"] = hex::encode(Sha256::digest(data)).into();
    } else {
        row["data"] = hex::encode(data).into();
    }
    row
}

/// torch's name for a dtype that is spelled like `F32`, `BF16`, `U8` or `Bool`.
fn dtype_name(dtype: impl Debug) -> String {
    let short = format!("{dtype:?}").to_lowercase();
    let prefixes = [("bf", "bfloat"), ("f", "float"), ("i", "int"), ("u", "uint")];
    let long = prefixes.iter().find_map(|(from, to)| Some(format!("{to}{}", short.strip_prefix(from)?)));
    long.unwrap_or(short)
}
