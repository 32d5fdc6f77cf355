//! The adapter protocol, for the adapters in Rust.

use serde_json::{Value, json};
use std::io::{BufRead, stdin};

pub type Answer = Result<Value, Box<dyn std::error::Error>>;

/// `load` gets the path and the whole request. An error from it is a refusal.
/// A panic ends the process, which the runner counts as a crash.
pub fn serve(mut declaration: Value, package: &str, load: impl Fn(&str, &Value) -> Answer) {
    declaration["protocol"] = json!(1);
    declaration["language"] = json!("Rust");
    declaration["version"] = json!(pinned_version(package));
    for line in stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let Some(path) = request["path"].as_str() else {
            println!("{declaration}");
            continue;
        };
        let (kind, body) = match load(path, &request) {
            Ok(answer) if request["level"] == "values" => ("value", answer),
            Ok(answer) => ("tensors", answer),
            Err(error) => ("refused", json!(error.to_string())),
        };
        println!(r#"{{"id":{},"{kind}":{body}}}"#, request["id"]);
    }
}

fn pinned_version(package: &str) -> &'static str {
    let manifest = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
    let pin = manifest.lines().find_map(|line| line.strip_prefix(&format!("{package} = \"=")));
    pin.expect("the loader has an exact version in Cargo.toml").trim_end_matches('"')
}
