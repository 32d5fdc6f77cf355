// A toy loader of plain state dicts. It stands in for yours: the test needs only load(), which may be async.
import fs from "node:fs";

const DTYPES = { FloatStorage: ["float32", 4], HalfStorage: ["float16", 2], LongStorage: ["int64", 8] };

/** Returns [{name, dtype, shape, data}], with the bytes of data in row-major order, little-endian; or throws. */
export function load(path) {
  const records = unzip(fs.readFileSync(path));
  const collect = (dict, prefix) =>
    [...dict].flatMap(([key, value]) => {
      if (value instanceof Map) return collect(value, `${prefix}${key}.`);
      return value?.view ? [{ name: prefix + key, ...gather(records, ...value.view) }] : [];
    });
  return collect(unpickle(records.get("data.pkl")), "");
}

function unzip(file) {
  const records = new Map();
  let at = file.readUInt32LE(file.length - 6);
  while (file.readUInt32LE(at) === 0x02014b50) {
    const [name, extra, comment] = [28, 30, 32].map((field) => file.readUInt16LE(at + field));
    const header = file.readUInt32LE(at + 42);
    const start = header + 30 + file.readUInt16LE(header + 26) + file.readUInt16LE(header + 28);
    const path = file.toString("utf8", at + 46, at + 46 + name);
    records.set(path.slice(path.indexOf("/") + 1), file.subarray(start, start + file.readUInt32LE(at + 24)));
    at += 46 + name + extra + comment;
  }
  return records;
}

function unpickle(bytes) {
  const [stack, marks, memo] = [[], [], []];
  let at = 0;
  const take = (count) => bytes.subarray(at, (at += count));
  const line = () => take(bytes.indexOf("\n", at) + 1 - at).toString().trim();
  for (;;) {
    const opcode = String.fromCharCode(take(1).readUInt8());
    if (opcode === ".") return stack.pop();
    else if (opcode === "\x80") take(1);
    else if (opcode === "(") marks.push(stack.length);
    else if (opcode === "}") stack.push(new Map());
    else if (opcode === "K") stack.push(take(1).readUInt8());
    else if (opcode === "M") stack.push(take(2).readUInt16LE());
    else if (opcode === "X") stack.push(take(take(4).readUInt32LE()).toString());
    else if (opcode === "c") stack.push(`${line()}.${line()}`);
    else if (opcode === "q") memo[take(1)[0]] = stack.at(-1);
    else if (opcode === "h") stack.push(memo[take(1)[0]]);
    else if (opcode === "b") stack.pop();
    else if (opcode === "t") stack.push(stack.splice(marks.pop()));
    else if ("\x88\x89".includes(opcode)) stack.push(opcode === "\x88");
    else if (")\x85\x86\x87".includes(opcode)) stack.push(stack.splice(stack.length - ")\x85\x86\x87".indexOf(opcode)));
    else if (opcode === "R") stack.push(call(...stack.splice(-2)));
    else if ("su".includes(opcode)) {
      const items = stack.splice(opcode === "s" ? -2 : marks.pop());
      while (items.length) stack.at(-1).set(...items.splice(0, 2));
    } else if (opcode !== "Q") throw new Error(`the opcode ${opcode.charCodeAt(0)} is not supported`);
  }
}

function call(name, args) {
  if (name === "collections.OrderedDict" && !args.length) return new Map();
  if (name === "torch._utils._rebuild_tensor_v2") return { view: args };
  throw new Error(`${name} is not supported`);
}

function gather(records, [, type, key], offset, shape, strides) {
  const [dtype, size] = DTYPES[type.replace("torch.", "")];
  const along = (starts, length, axis) => starts.flatMap((at) => Array.from({ length }, (_, i) => at + i * strides[axis]));
  const element = (at) => records.get(`data/${key}`).subarray(at * size, (at + 1) * size);
  return { dtype, shape, data: Buffer.concat(shape.reduce(along, [offset]).map(element)) };
}
