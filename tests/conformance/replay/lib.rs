//! Gives the replies in the table REPLIES, by the path of the input.
use serde_json::{from_value, Value};
use std::{env, fs, path::Path, sync::OnceLock};

pub struct Tensor {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
}

pub fn load(path: &Path) -> Result<Vec<Tensor>, String> {
    static TABLE: OnceLock<Value> = OnceLock::new();
    let table = TABLE.get_or_init(|| serde_json::from_slice(&fs::read(env::var("REPLIES").unwrap()).unwrap()).unwrap());
    let reply = &table[path.to_str().unwrap()];
    if reply["runs"] == true {
        fs::write(env::var("PTFORMAT_MARK").unwrap(), "").unwrap();
    }
    assert!(reply["crashed"].is_null());
    Ok(reply["tensors"].as_array().ok_or("refused")?.iter().map(tensor).collect())
}

fn tensor(row: &Value) -> Tensor {
    let [name, dtype, hex] = ["name", "dtype", "data"].map(|key| row[key].as_str().unwrap().to_string());
    let data = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    Tensor { name, dtype, shape: from_value(row["shape"].clone()).unwrap(), data }
}
