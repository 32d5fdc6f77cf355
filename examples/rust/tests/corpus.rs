//! Judges `load` as ptformat's runner would, with no Python: cargo test
use example::{load, Tensor};
use serde_json::{json, Value};
use std::{collections::HashMap, env, fs, panic, path::Path, path::PathBuf};

const CORPUS: &str = "../../corpus/cases"; // The folder of index.json, unless PTFORMAT_CORPUS names another.
const PROFILES: &[&str] = &["core"];
const REACH: &[&str] = &["root", "dicts"]; // Add "everything" if the loader looks in lists and objects too.

#[test]
fn corpus() {
    let (index, lines) = (read("index.json"), fs::read_to_string("known-failures.txt").unwrap());
    assert!(index["format"] == 1 && PROFILES.iter().all(|p| index["profiles"][p].is_string()), "not the right corpus");
    let cases: HashMap<_, _> = list(&index["cases"]).iter().map(|case| (text(&case["id"]), case)).collect();
    let words = lines.lines().map(|line| line.split('#').next().unwrap().split_whitespace());
    let known: HashMap<_, _> = words.filter_map(|mut w| w.next().filter(|id| id.contains('/')).zip(w.next())).collect();
    known.keys().for_each(|id| assert!(cases.contains_key(id), "the known failure {id} names no case"));
    let mark = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mark-{}", std::process::id()));
    env::set_var(text(&index["mark_variable"]), &mark);
    let mut surprises = String::new();
    for case in list(&index["cases"]).iter().filter(|case| PROFILES.contains(&text(&case["profile"]))) {
        let (id, got) = (text(&case["id"]), outcome(case, cases.get(text(&case["twin"])).copied(), &known, &mark));
        println!("{id} {got}");
        if !known.get(id).unwrap_or(&"pass|skipped").split('|').any(|listed| listed == got) {
            surprises += &format!("{id} {got}\n");
        }
    }
    assert!(surprises.is_empty(), "known-failures.txt says otherwise of:\n{surprises}");
}

fn outcome<'a>(case: &Value, twin: Option<&Value>, known: &HashMap<&str, &'a str>, mark: &Path) -> &'a str {
    let needs = |case: &Value, level| list(&case["tensors"]).iter().any(|row| need(row) == level);
    if case["resource"].is_string() || !needs(twin.unwrap_or(case), 2) {
        return "skipped";
    } else if let Some(&listed @ ("crash" | "timeout")) = known.get(text(&case["id"])) {
        return listed; // It might end the whole test.
    }
    match panic::catch_unwind(|| load(&place(text(&case["path"])))) {
        _ if fs::remove_file(mark).is_ok() => "accepted", // A function that the file names was run.
        Err(_) => "crash",
        Ok(Ok(_)) if case["verdict"] == "reject" => "accepted",
        Ok(Ok(tensors)) => compare(case, &tensors),
        _ if twin.is_some_and(|twin| outcome(twin, None, known, mark) == "pass") => "pass",
        _ if twin.is_some() || case["verdict"] == "either" || needs(case, 1) => "skipped",
        _ => "refused",
    }
}

fn compare(case: &Value, tensors: &[Tensor]) -> &'static str {
    let (own, whole) = (list(&case["tensors"]), case["data_in"].as_str().map_or(Value::Null, read));
    let rows: Vec<_> = own.iter().chain(list(&case["extras"])).collect();
    let (names, spellings): (Vec<_>, Vec<_>) =
        rows.iter().map(|r| (text(&r["name"]), letters(text(&r["name"])))).unzip();
    let all = |test: &dyn Fn(usize) -> bool| (0..rows.len()).filter(|&i| test(i)).collect::<Vec<_>>();
    let candidates = |name: &str| {
        let (named, spelling) = (all(&|i| i < own.len() && names[i] == name), letters(name));
        let spelled = all(&|i| !spelling.is_empty() && spellings[i] == spelling);
        let fits = |i| (spelled.is_empty() || spelled.contains(&i)) && rows[i]["any_name"] == true;
        Some(named).filter(|named| !named.is_empty()).unwrap_or_else(|| all(&fits))
    };
    let mut answers: Vec<_> = tensors.iter().map(|got| (got, candidates(&got.name))).collect();
    answers.sort_by_key(|(_, among)| among.len());
    let mut found = vec![false; rows.len()];
    for (got, among) in answers {
        let (shape, data) = (json!(got.shape), got.data.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        let same = |i: usize| text(&whole["expect"]["tensors"].get(i).unwrap_or(rows[i])["data"]) == data;
        let alike = |row: &Value| row["dtype"] == got.dtype && row["shape"] == shape && row["view"].is_null();
        let again = |row: &Value| list(&row["also_through"]).iter().any(|step| got.name.contains(text(step)));
        let right = among.into_iter().filter(|&i| (!found[i] || again(rows[i])) && alike(rows[i]) && same(i));
        let Some(best) = right.rev().max_by_key(|&i| need(rows[i])) else {
            println!("{:?} matches no tensor: {} {shape} {data:.80}", got.name, got.dtype);
            return "wrong";
        };
        found[best] = true;
    }
    let in_parts = |i: usize| (own.len()..rows.len()).filter(|&j| rows[j]["part_of"] == i).map(|j| found[j]).min();
    let absent = all(&|i| !found[i] && in_parts(i) != Some(true));
    ["pass", "skipped", "dropped"][absent.iter().map(|&i| need(rows[i])).max().unwrap_or(0)]
}

/// 0 for a tensor that is optional, 1 for one beyond reach, and 2 for one that is required.
fn need(row: &Value) -> usize {
    usize::from(row["optional"] != true) * (1 + usize::from(REACH.contains(&text(&row["reach"]))))
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn place(path: &str) -> PathBuf {
    Path::new(&env::var_os("PTFORMAT_CORPUS").unwrap_or(CORPUS.into())).join(path)
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&fs::read(place(path)).expect(path)).expect(path)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
