// Gives the replies in the table REPLIES, by the path of the input.
import fs from "node:fs";

const table = JSON.parse(fs.readFileSync(process.env.REPLIES, "utf8"));

export function load(path) {
  const reply = table[path];
  if (reply.runs) fs.writeFileSync(process.env.PTFORMAT_MARK, "");
  if (!reply.tensors) throw new Error(reply.refused);
  return reply.tensors.map((tensor) => ({ ...tensor, data: Buffer.from(tensor.data, "hex") }));
}
