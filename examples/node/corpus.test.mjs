// Judges load() as ptformat's runner would, with no Python: node --test
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import test from "node:test";
import { load } from "./loader.mjs";

const CORPUS = process.env.PTFORMAT_CORPUS ?? "../../corpus/cases"; // The folder of index.json.
const PROFILES = ["core"];
const REACH = ["root", "dicts"]; // Add "everything" if the loader looks in lists and objects too.

const read = (path) => JSON.parse(fs.readFileSync(`${CORPUS}/${path}`, "utf8"));
const index = read("index.json");
const cases = new Map(index.cases.map((c) => [c.id, c]));
const lines = fs.readFileSync("known-failures.txt", "utf8").split("\n").map((line) => line.split("#")[0].trim());
const known = new Map(lines.filter((line) => line.includes("/")).map((line) => line.split(/\s+/)));
const scratch = fs.mkdtempSync(`${os.tmpdir()}/ptformat-`);
const mark = (process.env[index.mark_variable] = `${scratch}/mark`);

const need = (row) => (row.optional ? 0 : REACH.includes(row.reach) ? 2 : 1); // 1 is beyond reach.
const letters = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

async function outcome(c) {
  const twin = cases.get(c.twin);
  if (c.resource !== undefined || !(twin ?? c).tensors.some((row) => need(row) === 2)) return "skipped";
  if (["crash", "timeout"].includes(known.get(c.id))) return known.get(c.id); // It might end the whole test.
  fs.rmSync(mark, { force: true });
  const tensors = await (async () => load(`${CORPUS}/${c.path}`))().catch(() => null);
  if (fs.existsSync(mark)) return "accepted"; // A function that the file names was run.
  if (tensors) return c.verdict === "reject" ? "accepted" : compare(c, tensors);
  if (twin) return (await outcome(twin)) === "pass" ? "pass" : "skipped";
  return c.verdict === "either" || c.tensors.some((row) => need(row) === 1) ? "skipped" : "refused";
}

function compare(c, tensors) {
  const data = c.data_in ? read(c.data_in).expect.tensors : [];
  const rows = [...c.tensors, ...(c.extras ?? [])].map((row, i) => {
    const content = `${row.dtype} [${row.shape}] ${row.view ? "view" : ((data[i] ?? row).data ?? "")}`;
    return { ...row, content, letters: letters(row.name), found: false };
  });
  const candidates = (name) => {
    const named = rows.slice(0, c.tensors.length).filter((row) => row.name === name);
    const spelling = letters(name);
    const spelled = rows.filter((row) => spelling && row.letters === spelling);
    return named.length ? named : (spelled.length ? spelled : rows).filter((row) => row.any_name);
  };
  const answers = tensors.map((got) => [got, candidates(got.name)]);
  for (const [got, among] of answers.sort((a, b) => a[1].length - b[1].length)) {
    const content = `${got.dtype} [${got.shape}] ${Buffer.from(got.data).toString("hex")}`;
    const same = among.filter((row) => row.content === content).sort((a, b) => need(b) - need(a));
    const row = same.find((row) => !row.found || row.also_through?.some((step) => got.name.includes(step)));
    if (!row) {
      console.log(`${c.id}: ${JSON.stringify(got.name)} matches no tensor: ${content.slice(0, 100)}`);
      return "wrong";
    }
    row.found = true;
  }
  const absent = rows.filter((row, i) => {
    const parts = rows.filter((part) => part.part_of === i);
    return !row.found && !(parts.length && parts.every((part) => part.found));
  });
  return ["pass", "skipped", "dropped"][Math.max(0, ...absent.map(need))];
}

test("the corpus", async (t) => {
  t.after(() => fs.rmSync(scratch, { recursive: true }));
  assert.equal(index.format, 1);
  assert.deepEqual(PROFILES.filter((profile) => !(profile in index.profiles)), [], "the corpus lacks a profile");
  assert.deepEqual([...known.keys()].filter((id) => !cases.has(id)), [], "a known failure names no case");
  const surprises = [];
  for (const c of index.cases.filter((c) => PROFILES.includes(c.profile))) {
    const got = await outcome(c);
    console.log(c.id, got);
    if (!(known.get(c.id) ?? "pass|skipped").split("|").includes(got)) surprises.push(`${c.id} ${got}`);
  }
  assert.ok(!surprises.length, `known-failures.txt says otherwise of:\n${surprises.join("\n")}`);
});
