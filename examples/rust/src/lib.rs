//! A toy loader of plain state dicts. It stands in for yours: the test needs only `Tensor` and `load`.
use std::{collections::HashMap, path::Path};

/// Its elements are in row-major order, little-endian.
pub struct Tensor {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
}

#[derive(Clone)]
enum Value {
    Int(usize),
    Text(String),
    Tuple(Vec<Value>),
    /// Keys and values, in turn.
    Dict(Vec<Value>),
    /// The arguments of a tensor's reconstructor.
    View(Vec<Value>),
}
use Value::*;

type Records<'a> = HashMap<&'a [u8], &'a [u8]>;

pub fn load(path: &Path) -> Result<Vec<Tensor>, String> {
    let (file, mut found) = (std::fs::read(path).map_err(|error| error.to_string())?, vec![]);
    let records = unzip(&file).ok_or("it is not a plain zip archive")?;
    match records.get(&b"data.pkl"[..]).and_then(|bytes| unpickle(bytes)) {
        Some(root @ Dict(_)) if collect(&records, &root, &[], &mut found).is_some() => Ok(found),
        _ => Err("it is not a plain state dict".into()),
    }
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | byte as usize)
}

fn unzip(file: &[u8]) -> Option<Records<'_>> {
    let field = |at: usize, width: usize| file.get(at..at + width).map(number);
    let (mut at, mut records) = (field(file.len().checked_sub(6)?, 4)?, HashMap::new());
    while field(at, 4)? == 0x02014b50 {
        let (header, name) = (field(at + 42, 4)?, file.get(at + 46..at + 46 + field(at + 28, 2)?)?);
        let start = header + 30 + field(header + 26, 2)? + field(header + 28, 2)?;
        records.insert(name.splitn(2, |&byte| byte == b'/').nth(1)?, file.get(start..start + field(at + 24, 4)?)?);
        at += 46 + name.len() + field(at + 30, 2)? + field(at + 32, 2)?;
    }
    Some(records)
}

fn unpickle(mut bytes: &[u8]) -> Option<Value> {
    let (mut stack, mut marks, mut memo) = (Vec::<Value>::new(), vec![], HashMap::new());
    loop {
        let opcode = *bytes.first()?;
        let width = match opcode {
            0x80 | b'K' | b'q' | b'h' => 1,
            b'M' => 2,
            b'X' => 4 + number(bytes.get(1..5)?),
            b'c' => (1..bytes.len()).filter(|&at| bytes[at] == b'\n').nth(1)?,
            _ => 0,
        };
        let operand = bytes.get(1..=width)?;
        bytes = &bytes[1 + width..];
        let count = match opcode {
            b'.' | b'b' | 0x85 => 1,
            b'R' | b's' | 0x86 => 2,
            0x87 => 3,
            b't' | b'u' => stack.len().checked_sub(marks.pop()?)?,
            _ => 0,
        };
        let mut items = stack.split_off(stack.len().checked_sub(count)?);
        match (opcode, &items[..]) {
            (b'.', _) => return items.pop(),
            (0x80 | b'Q' | b'b', _) => {}
            (b'(', _) => marks.push(stack.len()),
            (b'}', _) => stack.push(Dict(items)),
            (b'K' | b'M' | 0x88 | 0x89, _) => stack.push(Int(number(operand))),
            (b'X', _) => stack.push(Text(String::from_utf8_lossy(&operand[4..]).into())),
            (b'c', _) => stack.push(Text(String::from_utf8_lossy(operand).trim().replace('\n', "."))),
            (b'q', _) => drop(memo.insert(operand, stack.last()?.clone())),
            (b'h', _) => stack.push(memo.get(operand)?.clone()),
            (b')' | b't' | 0x85..=0x87, _) => stack.push(Tuple(items)),
            (b'R', [Text(name), Tuple(args)]) => stack.push(match &name[..] {
                "collections.OrderedDict" if args.is_empty() => Dict(vec![]),
                "torch._utils._rebuild_tensor_v2" => View(args.clone()),
                _ => return None,
            }),
            (b's' | b'u', _) => match stack.last_mut()? {
                Dict(entries) => entries.append(&mut items),
                _ => return None,
            },
            _ => return None,
        }
    }
}

fn collect(records: &Records, value: &Value, path: &[String], found: &mut Vec<Tensor>) -> Option<()> {
    match value {
        View(args) => found.push(gather(records, path.join("."), args)?),
        Dict(entries) => {
            for entry in entries.chunks(2) {
                let [Text(key), item] = entry else { return None };
                collect(records, item, &[path, std::slice::from_ref(key)].concat(), found)?;
            }
        }
        _ => {}
    }
    Some(())
}

fn gather(records: &Records, name: String, args: &[Value]) -> Option<Tensor> {
    let [Tuple(storage), Int(offset), Tuple(lengths), Tuple(strides), ..] = args else { return None };
    let [_, Text(class), Text(key), ..] = &storage[..] else { return None };
    let (dtype, size) = match &class[..] {
        "torch.FloatStorage" => ("float32", 4),
        "torch.HalfStorage" => ("float16", 2),
        "torch.LongStorage" => ("int64", 8),
        _ => return None,
    };
    let (mut shape, mut positions) = (vec![], vec![*offset]);
    for axis in lengths.iter().zip(strides) {
        let (&Int(length), &Int(stride)) = axis else { return None };
        positions = positions.iter().flat_map(|at| (0..length).map(move |i| at + i * stride)).collect();
        shape.push(length);
    }
    let bytes = records.get(format!("data/{key}").as_bytes())?;
    let elements: Option<Vec<_>> = positions.iter().map(|at| bytes.get(at * size..(at + 1) * size)).collect();
    Some(Tensor { name, dtype: dtype.into(), shape, data: elements?.concat() })
}
